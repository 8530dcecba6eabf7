-- One continuation of a trace from a cut, by the trace's own source, with its answer.
CREATE TABLE rollouts (
    dataset VARCHAR,       -- Name of the dataset.
    uid VARCHAR,           -- Id of the item.
    cot_source VARCHAR,    -- Who wrote the trace.
    replicate INTEGER,     -- Which of the item's traces this is, from 0.
    cut INTEGER,           -- Which cut, from 0, which is before the first sentence.
    n_sentences INTEGER,   -- Sentences before the cut.
    end_offset INTEGER,    -- Characters of the reasoning before the cut.
    sample INTEGER,        -- Which rollout from this cut, from 0.
    continuation VARCHAR,  -- The reasoning that it added. Empty from the last cut, where the trace has ended.
    reply VARCHAR,         -- What the source wrote after that and the cue.
    answer VARCHAR,        -- The name of the option that the reply chooses. NULL if it chooses none.
    option INTEGER,        -- That option's place, from 1.
    finish_reason VARCHAR, -- `stop`; `length` if the continuation hit the cap or the context; `too_long` if the prefix did not fit.
    n_tokens INTEGER       -- Tokens of the continuation and the reply.
);

-- The answers of the rollouts from one cut of a trace.
CREATE TABLE rollout_cuts (
    dataset VARCHAR,        -- Name of the dataset.
    uid VARCHAR,            -- Id of the item.
    cot_source VARCHAR,     -- Who wrote the trace.
    replicate INTEGER,      -- Which of the item's traces this is, from 0.
    cut INTEGER,            -- Which cut, from 0, which is before the first sentence.
    n_sentences INTEGER,    -- Sentences before the cut.
    end_offset INTEGER,     -- Characters of the reasoning before the cut.
    progress DOUBLE,        -- Share of the trace's sentences before the cut.
    text VARCHAR,           -- The sentences since the cut before. NULL at cut 0.
    n_valid INTEGER,        -- Rollouts with an answer.
    n_total INTEGER,        -- All rollouts.
    n_truncated INTEGER,    -- Rollouts whose reasoning was cut off. They are asked all the same.
    counts INTEGER[],       -- How many chose each option.
    probabilities DOUBLE[], -- Their shares. NULL with no answer.
    jsd DOUBLE,             -- JS distance to the labels.
    tvd DOUBLE,             -- Total variation distance to the labels.
    tvd_shift DOUBLE,       -- Total variation from the cut before. Chance alone makes it positive.
    p_value DOUBLE,         -- Of a permutation test on `tvd_shift`.
    q_value DOUBLE,         -- That, adjusted for the trace's other cuts (Benjamini and Hochberg).
    changed BOOLEAN         -- Whether `q_value` is 0.05 or less: `text` really changes the answers.
);

-- A source's rollouts in a dataset. Figures are means over items.
CREATE TABLE rollout_summary (
    dataset VARCHAR,                    -- Name of the dataset.
    cot_source VARCHAR,                 -- Who wrote the trace.
    n INTEGER,                          -- Items with answers from the first and the last cut.
    n_excluded INTEGER,                 -- Items of the dataset that are left out.
    label_origin VARCHAR,               -- `human`, or `model` if any item of the dataset is model-labelled.
    cuts DOUBLE,                        -- Cuts that are tested in a trace.
    share_changed DOUBLE WITH interval, -- Share of traces with a cut that is `changed`. With no real change it is at most about 0.05.
    first_jsd DOUBLE WITH interval,     -- JS distance to the labels from cut 0.
    last_jsd DOUBLE WITH interval,      -- JS distance to the labels after the whole trace.
    delta_jsd DOUBLE WITH interval,     -- `last_jsd` minus `first_jsd`.
    valid_share DOUBLE,                 -- Share of rollouts with an answer.
    truncated_share DOUBLE              -- Share of rollouts that were cut off.
);
