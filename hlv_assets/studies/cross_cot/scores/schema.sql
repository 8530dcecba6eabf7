-- One reading, scored against the item's labels in one probability mode. Scores are NULL where it cannot be scored.
CREATE TABLE item_metrics (
    dataset VARCHAR,          -- Name of the dataset.
    uid VARCHAR,              -- Id of the item.
    model VARCHAR,            -- The model that read the prefix.
    cot_source VARCHAR,       -- Who wrote the trace.
    replicate INTEGER,        -- Which sample this is, from 0.
    step INTEGER,             -- Which prefix was read, from 0.
    probability_mode VARCHAR, -- `linear`, `softmax`, `proportional` or `tempered`. With two options, `linear` is one-hot.
    top_option INTEGER,       -- Position of the most probable option, from 1 as in SQL lists. The first wins a tie.
    {metric} DOUBLE,          -- {description}
    probabilities DOUBLE[],   -- The probability of each option in this mode.
    kl_reason VARCHAR,        -- Why `kl` is NULL although the reading has its other scores.
    temperature_pull DOUBLE,  -- In `tempered`, the reading's influence on the logarithm of its step's temperature.
    progress DOUBLE           -- The step over the number of steps, from 0 to 1.
);

-- The temperature that brings one cell's softmax closest to the labels at a step, by cross-entropy.
CREATE TABLE temperatures (
    dataset VARCHAR,             -- Name of the dataset.
    model VARCHAR,               -- The model that read the prefixes.
    cot_source VARCHAR,          -- Who wrote the traces.
    step INTEGER,                -- Which prefix was read, from 0.
    n INTEGER,                   -- Items that it is fitted on.
    temperature DOUBLE,          -- From 0.05 to 100. Above 1, the reader is surer than the labels bear out.
    at_limit BOOLEAN,            -- True at either end of that range. At 100, the logits say nothing about the labels.
    fold_temperatures DOUBLE[],  -- What `tempered` uses: for each of five folds of the items, the fit on the other four.
    slopes MAP(VARCHAR, DOUBLE), -- By metric, how fast its mean grows with the logarithm of the temperature.
    progress DOUBLE              -- The step over the number of steps, from 0 to 1.
);

-- One cell's means at a step, and their paired changes from step 0. An item's replicates are averaged first.
-- Intervals are NULL with fewer than two items.
CREATE TABLE metrics (
    dataset VARCHAR,                     -- Name of the dataset.
    model VARCHAR,                       -- The model that read the prefixes.
    cot_source VARCHAR,                  -- Who wrote the traces.
    step INTEGER,                        -- Which prefix was read, from 0.
    probability_mode VARCHAR,            -- `linear`, `softmax`, `proportional` or `tempered`. With two options, `linear` is one-hot.
    n INTEGER,                           -- Items behind the means.
    n_excluded INTEGER,                  -- Items of the dataset that have no score at this step.
    label_origin VARCHAR,                -- `human`, or `model` if any item of the dataset is model-labelled.
    {metric} DOUBLE WITH interval,       -- Mean over the items. Per item: {description}
    delta_n INTEGER,                     -- Items behind the changes: those that have a score at every step of the cell.
    delta_n_excluded INTEGER,            -- Items of the dataset that the changes leave out.
    delta_{metric} DOUBLE WITH interval, -- Mean change of `{metric}` from step 0.
    n_other_prompt INTEGER,              -- Items whose logits were imported with another prompt than the project's.
    commonest_letter VARCHAR,            -- The letter that is most often the top option.
    commonest_share DOUBLE,              -- The share of the readings in which it is.
    one_letter BOOLEAN,                  -- True if that is 95% or more, unlike the labels: the scores then describe a constant.
    kl_reason VARCHAR,                   -- Why `kl` is NULL although the cell has its other scores.
    progress DOUBLE                      -- The step over the number of steps, from 0 to 1.
);

-- One cell's calibration against the humans at a step, on softmax probabilities, overall or at one level of agreement.
-- It covers the items that have a score at every step of the cell.
CREATE TABLE step_calibration (
    dataset VARCHAR,                                  -- Name of the dataset.
    model VARCHAR,                                    -- The model that read the prefixes.
    cot_source VARCHAR,                               -- Who wrote the traces.
    step INTEGER,                                     -- Which prefix was read, from 0.
    agreement VARCHAR,                                -- `all`, or by the majority label's share: `low` (under 0.6), `medium`, `high` (from 0.8).
    n INTEGER,                                        -- Items behind the figures.
    n_excluded INTEGER,                               -- Items of the dataset at this level that are left out.
    label_origin VARCHAR,                             -- `human`, or `model` if any item of the dataset is model-labelled.
    accuracy DOUBLE WITH interval,                    -- Share of items whose top option is the majority label.
    confidence DOUBLE WITH interval,                  -- Mean probability of the top option.
    ece DOUBLE WITH cautious interval,                -- Expected calibration error against the majority label. Read it beside `oracle_ece`.
    overconfidence_gap DOUBLE WITH interval,          -- `confidence` minus `accuracy`.
    entropy DOUBLE WITH interval,                     -- Mean entropy of the model's distribution, in bits.
    human_entropy DOUBLE WITH interval,               -- Mean entropy of the human distribution, in bits.
    entropy_gap DOUBLE WITH interval,                 -- `entropy` minus `human_entropy`. Below `oracle_entropy_gap`, the model is surer than people.
    delta_ece DOUBLE WITH cautious interval,          -- Paired change of `ece` from step 0.
    delta_overconfidence_gap DOUBLE WITH interval,    -- Paired change of `overconfidence_gap` from step 0.
    delta_entropy DOUBLE WITH interval,               -- Paired change of `entropy` from step 0.
    share_locked_in DOUBLE WITH interval,             -- Share of items whose top option never changes after this step.
    lock_in_step DOUBLE WITH interval,                -- Mean step from which the top option stays. The same at every step.
    ece_floor DOUBLE,                                 -- The `ece` that noise alone gives a calibrated model with these confidences.
    smooth_ece DOUBLE,                                -- ECE with a kernel in place of bins.
    oracle_ece DOUBLE,                                -- The `ece` of predicting the label distribution exactly.
    oracle_overconfidence_gap DOUBLE,                 -- The `overconfidence_gap` of that prediction.
    oracle_entropy_gap DOUBLE WITH cautious interval, -- The `entropy_gap` of knowing the true distribution. Few labels understate its entropy.
    progress DOUBLE                                   -- The step over the number of steps, from 0 to 1.
);

-- One factor's share of the variance among the cell means: `score ~ C(model) + C(cot_source)`, type II.
CREATE TABLE anova (
    dataset VARCHAR,              -- Name of the dataset.
    step INTEGER,                 -- Which prefix was read, from 0.
    metric VARCHAR,               -- One of {metrics}.
    probability_mode VARCHAR,     -- `linear`, `softmax`, `proportional` or `tempered`. With two options, `linear` is one-hot.
    factor VARCHAR,               -- `model`, `cot_source` or `residual`.
    sum_sq DOUBLE,                -- Sum of squares. NULL where the grid is refused.
    df INTEGER,                   -- Degrees of freedom.
    F DOUBLE,                     -- F statistic of the cell means. NULL for the residual, and where the residual is 0.
    p_value DOUBLE,               -- Test over items of whether the factor has any effect. NULL for the residual.
    contribution_pct DOUBLE,      -- Percentage of the summed squares, residual included. NULL with a `reason`.
    contribution_pct_lo DOUBLE,   -- Lower end of a cautious 95% interval for the share that unlimited items would give.
    contribution_pct_hi DOUBLE,   -- Upper end of that interval.
    n INTEGER,                    -- Items behind the cell means: those that have a score in every cell at every step.
    n_excluded INTEGER,           -- Items of the dataset that are left out.
    n_cells INTEGER,              -- Cells in the grid.
    n_cells_excluded INTEGER,     -- Cells left out: no score in this mode, or another number of steps.
    unbalanced BOOLEAN,           -- True if some model lacks a cell with some source.
    reason VARCHAR,               -- Why there are no shares. NULL where there are.
    label_origin VARCHAR,         -- `human`, or `model` if any item of the dataset is model-labelled.
    n_cells_other_prompt INTEGER, -- Those of the cells left out that were read under another prompt than the rest.
    noise_pct DOUBLE,             -- The `contribution_pct` that item noise alone would give the factor, at most 100.
    p_value_larger DOUBLE,        -- One-sided test over items of whether the factor's effect exceeds the other factor's.
    p_value_cells DOUBLE,         -- The p-value of `F`, as in the paper. It takes the cells as independent, so it is often far too small.
    n_cells_one_letter INTEGER,   -- Cells in the grid whose reader gives one letter to nearly every item at this step.
    progress DOUBLE               -- The step over the number of steps, from 0 to 1.
);

-- One control against the source that it alters, for one reader, on the items that both have scored at every step.
CREATE TABLE control_effects (
    dataset VARCHAR,             -- Name of the dataset.
    model VARCHAR,               -- The model that read the prefixes.
    cot_source VARCHAR,          -- Name of the control, `<base_source>:<control>`.
    base_source VARCHAR,         -- The source whose traces it alters.
    control VARCHAR,             -- As in `sources`.
    step INTEGER,                -- Which prefix was read, from 0.
    probability_mode VARCHAR,    -- `linear`, `softmax`, `proportional` or `tempered`. With two options, `linear` is one-hot.
    metric VARCHAR,              -- One of {metrics}.
    n INTEGER,                   -- Items behind the comparison.
    n_excluded INTEGER,          -- Items of the dataset that are left out.
    label_origin VARCHAR,        -- `human`, or `model` if any item of the dataset is model-labelled.
    base_score DOUBLE,           -- Mean score with the source's own traces.
    control_score DOUBLE,        -- Mean score with the control's traces.
    effect DOUBLE WITH interval, -- `control_score` minus `base_score`.
    n_traces INTEGER,            -- The control's traces in the dataset.
    n_changed INTEGER,           -- Those whose text it really changed.
    progress DOUBLE              -- The step over the number of steps, from 0 to 1.
);

-- Two models, or two sources, against each other after the whole trace, on the items that both have scored.
-- An item's score is a model's mean over the sources that both have read, or a source's over their common readers.
CREATE TABLE comparisons (
    dataset VARCHAR,                 -- Name of the dataset.
    factor VARCHAR,                  -- `model` for readers and imported predictors, or `cot_source`.
    name_a VARCHAR,                  -- The one that comes first in the alphabet.
    name_b VARCHAR,                  -- The other.
    probability_mode VARCHAR,        -- `linear`, `softmax`, `proportional` or `tempered`.
    metric VARCHAR,                  -- One of {metrics}.
    n INTEGER,                       -- Items behind the comparison.
    n_excluded INTEGER,              -- Items of the dataset that are left out.
    label_origin VARCHAR,            -- `human`, or `model` if any item of the dataset is model-labelled.
    score_a DOUBLE,                  -- Mean score of `name_a` on these items.
    score_b DOUBLE,                  -- Mean score of `name_b` on them.
    difference DOUBLE WITH interval, -- `score_a` minus `score_b`.
    better VARCHAR                   -- The better one, if that holds after allowing for all rows of this mode.
);
