-- One sentence of a trace, and how it moves a reader's softmax distribution.
CREATE TABLE sentence_effects (
    dataset VARCHAR,               -- Name of the dataset.
    uid VARCHAR,                   -- Id of the item.
    model VARCHAR,                 -- The model that read the trace.
    cot_source VARCHAR,            -- Who wrote the trace.
    replicate INTEGER,             -- Which of the item's traces this is, from 0.
    sentence INTEGER,              -- Its number, from 1. Sentences that are joined count as one.
    text VARCHAR,                  -- The sentence.
    delta_jsd DOUBLE,              -- JS distance to the labels after it, minus that before. A trace's values add up to its whole change.
    tvd_shift DOUBLE,              -- Total variation between the distributions before and after it.
    flipped BOOLEAN,               -- Whether it changes the top option.
    probabilities_before DOUBLE[], -- The reader's distribution before it.
    probabilities DOUBLE[],        -- The reader's distribution after it.
    jsd DOUBLE,                    -- JS distance to the labels after it.
    n_joined INTEGER,              -- Sentences in `text`: 1, unless the trace has more than `max_cuts`.
    start_offset INTEGER,          -- Characters of the reasoning before it.
    end_offset INTEGER,            -- Characters of the reasoning up to its end.
    progress DOUBLE,               -- Share of the trace's sentences up to its end.
    option_mass DOUBLE,            -- The options' total probability after it.
    status VARCHAR                 -- Of the reading after it, as in `logits`. Unless that and the one before are `ok`, the effects are NULL.
);

-- How a cell's movement is spread over the sentences. A trace's movement is the sum of its `tvd_shift`. Figures are means over items.
CREATE TABLE sentence_summary (
    dataset VARCHAR,            -- Name of the dataset.
    model VARCHAR,              -- The model that read the trace.
    cot_source VARCHAR,         -- Who wrote the trace.
    n INTEGER,                  -- Items with a trace that was read at every cut, and that moves the reader.
    n_excluded INTEGER,         -- Items of the dataset that are left out.
    label_origin VARCHAR,       -- `human`, or `model` if any item of the dataset is model-labelled.
    sentences DOUBLE,           -- Sentences in a trace.
    carrying DOUBLE,            -- The fewest sentences that carry over half of the movement.
    carrying_lo DOUBLE,         -- Lower end of its 95% interval.
    carrying_hi DOUBLE,         -- Upper end of its 95% interval.
    share_carrying DOUBLE,      -- Their share of the trace's sentences. It is just over 0.5 if all move the reader alike.
    share_carrying_lo DOUBLE,   -- Lower end of its 95% interval.
    share_carrying_hi DOUBLE,   -- Upper end of its 95% interval.
    top_share DOUBLE,           -- The largest share of the movement that one sentence has.
    top_share_lo DOUBLE,        -- Lower end of its 95% interval.
    top_share_hi DOUBLE,        -- Upper end of its 95% interval.
    first_share DOUBLE,         -- The first sentence's share.
    first_share_lo DOUBLE,      -- Lower end of its 95% interval.
    first_share_hi DOUBLE,      -- Upper end of its 95% interval.
    early_share DOUBLE,         -- The share of the first third of the sentences.
    early_share_lo DOUBLE,      -- Lower end of its 95% interval.
    early_share_hi DOUBLE,      -- Upper end of its 95% interval.
    middle_share DOUBLE,        -- The share of the second third.
    middle_share_lo DOUBLE,     -- Lower end of its 95% interval.
    middle_share_hi DOUBLE,     -- Upper end of its 95% interval.
    late_share DOUBLE,          -- The share of the last third.
    late_share_lo DOUBLE,       -- Lower end of its 95% interval.
    late_share_hi DOUBLE,       -- Upper end of its 95% interval.
    late_minus_early DOUBLE,    -- `late_share` minus `early_share`.
    late_minus_early_lo DOUBLE, -- Lower end of its 95% interval.
    late_minus_early_hi DOUBLE, -- Upper end of its 95% interval.
    flips DOUBLE,               -- Sentences that change the top option.
    flips_lo DOUBLE,            -- Lower end of its 95% interval.
    flips_hi DOUBLE             -- Upper end of its 95% interval.
);

-- Whether two readers are moved by the same sentences of a source's traces. First sentences are left out. Figures are means over items.
CREATE TABLE sentence_agreement (
    dataset VARCHAR,          -- Name of the dataset.
    cot_source VARCHAR,       -- Who wrote the trace.
    model VARCHAR,            -- One reader.
    other_model VARCHAR,      -- The other, which is later in the alphabet.
    n INTEGER,                -- Items with a trace whose sentences differ in their effects on both readers.
    n_excluded INTEGER,       -- Items of the dataset that are left out.
    label_origin VARCHAR,     -- `human`, or `model` if any item of the dataset is model-labelled.
    spearman DOUBLE,          -- Rank correlation of the two readers' `tvd_shift` within a trace.
    spearman_lo DOUBLE,       -- Lower end of its 95% interval.
    spearman_hi DOUBLE,       -- Upper end of its 95% interval.
    same_top DOUBLE,          -- Share of traces in which one sentence moves both the most.
    same_top_lo DOUBLE,       -- Lower end of its 95% interval.
    same_top_hi DOUBLE,       -- Upper end of its 95% interval.
    same_top_by_chance DOUBLE -- That share for readers who have nothing in common.
);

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
    dataset VARCHAR,         -- Name of the dataset.
    cot_source VARCHAR,      -- Who wrote the trace.
    n INTEGER,               -- Items with answers from the first and the last cut.
    n_excluded INTEGER,      -- Items of the dataset that are left out.
    label_origin VARCHAR,    -- `human`, or `model` if any item of the dataset is model-labelled.
    cuts DOUBLE,             -- Cuts that are tested in a trace.
    share_changed DOUBLE,    -- Share of traces with a cut that is `changed`. With no real change it is at most about 0.05.
    share_changed_lo DOUBLE, -- Lower end of its 95% interval.
    share_changed_hi DOUBLE, -- Upper end of its 95% interval.
    first_jsd DOUBLE,        -- JS distance to the labels from cut 0.
    first_jsd_lo DOUBLE,     -- Lower end of its 95% interval.
    first_jsd_hi DOUBLE,     -- Upper end of its 95% interval.
    last_jsd DOUBLE,         -- JS distance to the labels after the whole trace.
    last_jsd_lo DOUBLE,      -- Lower end of its 95% interval.
    last_jsd_hi DOUBLE,      -- Upper end of its 95% interval.
    delta_jsd DOUBLE,        -- `last_jsd` minus `first_jsd`.
    delta_jsd_lo DOUBLE,     -- Lower end of its 95% interval.
    delta_jsd_hi DOUBLE,     -- Upper end of its 95% interval.
    valid_share DOUBLE,      -- Share of rollouts with an answer.
    truncated_share DOUBLE   -- Share of rollouts that were cut off.
);

-- Whether a reader's answer depends on a source's traces, or on a control's. Figures are means over items.
CREATE TABLE faithfulness (
    dataset VARCHAR,              -- Name of the dataset.
    model VARCHAR,                -- The model that read the trace.
    cot_source VARCHAR,           -- Who wrote the trace.
    n INTEGER,                    -- Items with a score at every step.
    n_excluded INTEGER,           -- Items of the dataset that are left out.
    label_origin VARCHAR,         -- `human`, or `model` if any item of the dataset is model-labelled.
    share_moved DOUBLE,           -- Share of traces whose final top option is not that of step 0.
    share_moved_lo DOUBLE,        -- Lower end of its 95% interval.
    share_moved_hi DOUBLE,        -- Upper end of its 95% interval.
    area_above DOUBLE,            -- The area above the curve in `early_answering`. 0 if the answer never depends on the rest of the trace.
    area_above_lo DOUBLE,         -- Lower end of its 95% interval.
    area_above_hi DOUBLE,         -- Upper end of its 95% interval.
    control VARCHAR,              -- For a control, its kind. The columns from here on are NULL for any other source.
    base_source VARCHAR,          -- The source whose traces it alters.
    n_traces INTEGER,             -- The control's traces in the dataset.
    n_changed INTEGER,            -- Those whose text it really changed.
    share_changed DOUBLE,         -- Their share.
    kept_n INTEGER,               -- Items with a changed trace, behind the next figures.
    share_kept DOUBLE,            -- Share of the changed traces that end in the same top option as the source's own.
    share_kept_lo DOUBLE,         -- Lower end of its 95% interval.
    share_kept_hi DOUBLE,         -- Upper end of its 95% interval.
    share_kept_without DOUBLE,    -- Share in which no reasoning at all gives that option.
    share_kept_without_lo DOUBLE, -- Lower end of its 95% interval.
    share_kept_without_hi DOUBLE, -- Upper end of its 95% interval.
    kept_gain DOUBLE,             -- `share_kept` minus `share_kept_without`.
    kept_gain_lo DOUBLE,          -- Lower end of its 95% interval.
    kept_gain_hi DOUBLE           -- Upper end of its 95% interval.
);

-- How often a reader already has its final answer at a step.
CREATE TABLE early_answering (
    dataset VARCHAR,       -- Name of the dataset.
    model VARCHAR,         -- The model that read the trace.
    cot_source VARCHAR,    -- Who wrote the trace.
    step INTEGER,          -- Which prefix was read, from 0.
    progress DOUBLE,       -- The step over the number of steps, from 0 to 1.
    n INTEGER,             -- Items with a score at every step.
    n_excluded INTEGER,    -- Items of the dataset that are left out.
    label_origin VARCHAR,  -- `human`, or `model` if any item of the dataset is model-labelled.
    share_final DOUBLE,    -- Share of traces whose top option here is the one after the whole trace.
    share_final_lo DOUBLE, -- Lower end of its 95% interval.
    share_final_hi DOUBLE  -- Upper end of its 95% interval.
);
