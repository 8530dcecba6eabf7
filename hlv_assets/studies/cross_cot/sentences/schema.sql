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
    dataset VARCHAR,                       -- Name of the dataset.
    model VARCHAR,                         -- The model that read the trace.
    cot_source VARCHAR,                    -- Who wrote the trace.
    n INTEGER,                             -- Items with a trace that was read at every cut, and that moves the reader.
    n_excluded INTEGER,                    -- Items of the dataset that are left out.
    label_origin VARCHAR,                  -- `human`, or `model` if any item of the dataset is model-labelled.
    sentences DOUBLE,                      -- Sentences in a trace.
    carrying DOUBLE WITH interval,         -- The fewest sentences that carry over half of the movement.
    share_carrying DOUBLE WITH interval,   -- Their share of the trace's sentences. It is just over 0.5 if all move the reader alike.
    top_share DOUBLE WITH interval,        -- The largest share of the movement that one sentence has.
    first_share DOUBLE WITH interval,      -- The first sentence's share.
    early_share DOUBLE WITH interval,      -- The share of the first third of the sentences.
    middle_share DOUBLE WITH interval,     -- The share of the second third.
    late_share DOUBLE WITH interval,       -- The share of the last third.
    late_minus_early DOUBLE WITH interval, -- `late_share` minus `early_share`.
    flips DOUBLE WITH interval             -- Sentences that change the top option.
);

-- Whether two readers are moved by the same sentences of a source's traces. First sentences are left out. Figures are means over items.
CREATE TABLE sentence_agreement (
    dataset VARCHAR,               -- Name of the dataset.
    cot_source VARCHAR,            -- Who wrote the trace.
    model VARCHAR,                 -- One reader.
    other_model VARCHAR,           -- The other, which is later in the alphabet.
    n INTEGER,                     -- Items with a trace whose sentences differ in their effects on both readers.
    n_excluded INTEGER,            -- Items of the dataset that are left out.
    label_origin VARCHAR,          -- `human`, or `model` if any item of the dataset is model-labelled.
    spearman DOUBLE WITH interval, -- Rank correlation of the two readers' `tvd_shift` within a trace.
    same_top DOUBLE WITH interval, -- Share of traces in which one sentence moves both the most.
    same_top_by_chance DOUBLE      -- That share for readers who have nothing in common.
);
