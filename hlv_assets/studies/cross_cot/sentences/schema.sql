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
