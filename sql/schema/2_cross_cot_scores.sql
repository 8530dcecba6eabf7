-- One reading, scored against the item's labels in one probability mode. Scores are NULL where it cannot be scored.
CREATE TABLE item_metrics (
    dataset VARCHAR,          -- Name of the dataset.
    uid VARCHAR,              -- Id of the item.
    model VARCHAR,            -- The model that read the prefix.
    cot_source VARCHAR,       -- Who wrote the trace.
    replicate INTEGER,        -- Which sample this is, from 0.
    step INTEGER,             -- Which prefix was read, from 0.
    probability_mode VARCHAR, -- `linear`, `softmax` or `proportional`. With two options, `linear` is one-hot.
    top_option INTEGER,       -- Position of the most probable option, from 1 as in SQL lists. The first wins a tie.
    accuracy DOUBLE,          -- 1 if the top option is the humans' top option, else 0.
    jsd DOUBLE,               -- Jensen-Shannon distance to the human distribution, base 2.
    js_divergence DOUBLE,     -- Jensen-Shannon divergence, in nats.
    tvd DOUBLE,               -- Total variation distance.
    spearman DOUBLE           -- Rank correlation with the human distribution. 0 where either side is constant.
);

-- One cell's means at a step, and their paired changes from step 0. An item's replicates are averaged first.
-- Intervals are NULL with fewer than two items.
CREATE TABLE metrics (
    dataset VARCHAR,               -- Name of the dataset.
    model VARCHAR,                 -- The model that read the prefixes.
    cot_source VARCHAR,            -- Who wrote the traces.
    step INTEGER,                  -- Which prefix was read, from 0.
    probability_mode VARCHAR,      -- `linear`, `softmax` or `proportional`. With two options, `linear` is one-hot.
    n INTEGER,                     -- Items behind the means.
    n_excluded INTEGER,            -- Items of the dataset that have no score at this step.
    label_origin VARCHAR,          -- `human`, or `model` if any item of the dataset is model-labelled.
    accuracy DOUBLE,               -- Share of items whose top option is the humans' top option.
    accuracy_lo DOUBLE,            -- Lower end of its 95% interval.
    accuracy_hi DOUBLE,            -- Upper end of its 95% interval.
    jsd DOUBLE,                    -- Mean Jensen-Shannon distance to the human distribution, base 2.
    jsd_lo DOUBLE,                 -- Lower end of its 95% interval.
    jsd_hi DOUBLE,                 -- Upper end of its 95% interval.
    js_divergence DOUBLE,          -- Mean Jensen-Shannon divergence, in nats.
    js_divergence_lo DOUBLE,       -- Lower end of its 95% interval.
    js_divergence_hi DOUBLE,       -- Upper end of its 95% interval.
    tvd DOUBLE,                    -- Mean total variation distance.
    tvd_lo DOUBLE,                 -- Lower end of its 95% interval.
    tvd_hi DOUBLE,                 -- Upper end of its 95% interval.
    spearman DOUBLE,               -- Mean rank correlation with the human distribution.
    spearman_lo DOUBLE,            -- Lower end of its 95% interval.
    spearman_hi DOUBLE,            -- Upper end of its 95% interval.
    delta_n INTEGER,               -- Items behind the changes: those that have a score at every step of the cell.
    delta_n_excluded INTEGER,      -- Items of the dataset that the changes leave out.
    delta_accuracy DOUBLE,         -- Mean change of `accuracy` from step 0.
    delta_accuracy_lo DOUBLE,      -- Lower end of its 95% interval.
    delta_accuracy_hi DOUBLE,      -- Upper end of its 95% interval.
    delta_jsd DOUBLE,              -- Mean change of `jsd` from step 0.
    delta_jsd_lo DOUBLE,           -- Lower end of its 95% interval.
    delta_jsd_hi DOUBLE,           -- Upper end of its 95% interval.
    delta_js_divergence DOUBLE,    -- Mean change of `js_divergence` from step 0.
    delta_js_divergence_lo DOUBLE, -- Lower end of its 95% interval.
    delta_js_divergence_hi DOUBLE, -- Upper end of its 95% interval.
    delta_tvd DOUBLE,              -- Mean change of `tvd` from step 0.
    delta_tvd_lo DOUBLE,           -- Lower end of its 95% interval.
    delta_tvd_hi DOUBLE,           -- Upper end of its 95% interval.
    delta_spearman DOUBLE,         -- Mean change of `spearman` from step 0.
    delta_spearman_lo DOUBLE,      -- Lower end of its 95% interval.
    delta_spearman_hi DOUBLE       -- Upper end of its 95% interval.
);

-- One yardstick for a dataset's metrics. It is the same in every probability mode.
CREATE TABLE yardsticks (
    dataset VARCHAR,         -- Name of the dataset.
    yardstick VARCHAR,       -- `uniform`: a uniform guess. `human`: half of an item's labels against the other half.
    n INTEGER,               -- Items behind the means.
    n_excluded INTEGER,      -- Items left out: for `human`, those without at least two counted labels.
    label_origin VARCHAR,    -- `human`, or `model` if any item of the dataset is model-labelled.
    accuracy DOUBLE,         -- Share of items whose top option is the humans' top option.
    accuracy_lo DOUBLE,      -- Lower end of its 95% interval.
    accuracy_hi DOUBLE,      -- Upper end of its 95% interval.
    jsd DOUBLE,              -- Mean Jensen-Shannon distance to the human distribution, base 2.
    jsd_lo DOUBLE,           -- Lower end of its 95% interval.
    jsd_hi DOUBLE,           -- Upper end of its 95% interval.
    js_divergence DOUBLE,    -- Mean Jensen-Shannon divergence, in nats.
    js_divergence_lo DOUBLE, -- Lower end of its 95% interval.
    js_divergence_hi DOUBLE, -- Upper end of its 95% interval.
    tvd DOUBLE,              -- Mean total variation distance.
    tvd_lo DOUBLE,           -- Lower end of its 95% interval.
    tvd_hi DOUBLE,           -- Upper end of its 95% interval.
    spearman DOUBLE,         -- Mean rank correlation with the human distribution.
    spearman_lo DOUBLE,      -- Lower end of its 95% interval.
    spearman_hi DOUBLE       -- Upper end of its 95% interval.
);

-- One factor's share of the variance among the cell means: `score ~ C(model) + C(cot_source)`, type II.
CREATE TABLE anova (
    dataset VARCHAR,            -- Name of the dataset.
    step INTEGER,               -- Which prefix was read, from 0.
    metric VARCHAR,             -- `accuracy`, `jsd`, `js_divergence`, `tvd` or `spearman`.
    probability_mode VARCHAR,   -- `linear`, `softmax` or `proportional`. With two options, `linear` is one-hot.
    factor VARCHAR,             -- `model`, `cot_source` or `residual`.
    sum_sq DOUBLE,              -- Sum of squares. NULL where the grid is refused.
    df INTEGER,                 -- Degrees of freedom.
    F DOUBLE,                   -- F statistic. NULL for the residual, and where the residual is 0.
    p_value DOUBLE,             -- Its p-value, which treats each cell mean as one observation.
    contribution_pct DOUBLE,    -- Percentage of the summed squares, residual included. NULL with a `reason`.
    contribution_pct_lo DOUBLE, -- Lower end of its 95% interval.
    contribution_pct_hi DOUBLE, -- Upper end of its 95% interval.
    n INTEGER,                  -- Items behind the cell means: those that have a score in every cell at every step.
    n_excluded INTEGER,         -- Items of the dataset that are left out.
    n_cells INTEGER,            -- Cells in the grid.
    n_cells_excluded INTEGER,   -- Cells left out: no score in this mode, or another number of steps.
    unbalanced BOOLEAN,         -- True if some model lacks a cell with some source.
    reason VARCHAR,             -- Why there are no shares. NULL where there are.
    label_origin VARCHAR        -- `human`, or `model` if any item of the dataset is model-labelled.
);

-- One control against the source that it alters, for one reader, on the items that both have scored at every step.
CREATE TABLE control_effects (
    dataset VARCHAR,          -- Name of the dataset.
    model VARCHAR,            -- The model that read the prefixes.
    cot_source VARCHAR,       -- Name of the control, `<base_source>:<control>`.
    base_source VARCHAR,      -- The source whose traces it alters.
    control VARCHAR,          -- `mismatched` or `redacted`.
    step INTEGER,             -- Which prefix was read, from 0.
    probability_mode VARCHAR, -- `linear`, `softmax` or `proportional`. With two options, `linear` is one-hot.
    metric VARCHAR,           -- `accuracy`, `jsd`, `js_divergence`, `tvd` or `spearman`.
    n INTEGER,                -- Items behind the comparison.
    n_excluded INTEGER,       -- Items of the dataset that are left out.
    label_origin VARCHAR,     -- `human`, or `model` if any item of the dataset is model-labelled.
    base_score DOUBLE,        -- Mean score with the source's own traces.
    control_score DOUBLE,     -- Mean score with the control's traces.
    effect DOUBLE,            -- `control_score` minus `base_score`.
    effect_lo DOUBLE,         -- Lower end of its 95% interval.
    effect_hi DOUBLE          -- Upper end of its 95% interval.
);

-- One cell's calibration against the humans at a step, on softmax probabilities, overall or at one level of agreement.
-- It covers the items that have a score at every step of the cell.
CREATE TABLE step_calibration (
    dataset VARCHAR,                    -- Name of the dataset.
    model VARCHAR,                      -- The model that read the prefixes.
    cot_source VARCHAR,                 -- Who wrote the traces.
    step INTEGER,                       -- Which prefix was read, from 0.
    agreement VARCHAR,                  -- `all`, or by the majority label's share: `low` (under 0.6), `medium`, `high` (from 0.8).
    n INTEGER,                          -- Items behind the figures.
    n_excluded INTEGER,                 -- Items of the dataset at this level that are left out.
    label_origin VARCHAR,               -- `human`, or `model` if any item of the dataset is model-labelled.
    accuracy DOUBLE,                    -- Share of items whose top option is the majority label.
    accuracy_lo DOUBLE,                 -- Lower end of its 95% interval.
    accuracy_hi DOUBLE,                 -- Upper end of its 95% interval.
    confidence DOUBLE,                  -- Mean probability of the top option.
    confidence_lo DOUBLE,               -- Lower end of its 95% interval.
    confidence_hi DOUBLE,               -- Upper end of its 95% interval.
    ece DOUBLE,                         -- Expected calibration error against the majority label.
    ece_lo DOUBLE,                      -- Lower end of its 95% interval.
    ece_hi DOUBLE,                      -- Upper end of its 95% interval.
    overconfidence_gap DOUBLE,          -- `confidence` minus `accuracy`.
    overconfidence_gap_lo DOUBLE,       -- Lower end of its 95% interval.
    overconfidence_gap_hi DOUBLE,       -- Upper end of its 95% interval.
    entropy DOUBLE,                     -- Mean entropy of the model's distribution, in bits.
    entropy_lo DOUBLE,                  -- Lower end of its 95% interval.
    entropy_hi DOUBLE,                  -- Upper end of its 95% interval.
    human_entropy DOUBLE,               -- Mean entropy of the human distribution, in bits.
    human_entropy_lo DOUBLE,            -- Lower end of its 95% interval.
    human_entropy_hi DOUBLE,            -- Upper end of its 95% interval.
    entropy_gap DOUBLE,                 -- `entropy` minus `human_entropy`. Below 0, the model is surer than people.
    entropy_gap_lo DOUBLE,              -- Lower end of its 95% interval.
    entropy_gap_hi DOUBLE,              -- Upper end of its 95% interval.
    delta_ece DOUBLE,                   -- Paired change of `ece` from step 0.
    delta_ece_lo DOUBLE,                -- Lower end of its 95% interval.
    delta_ece_hi DOUBLE,                -- Upper end of its 95% interval.
    delta_overconfidence_gap DOUBLE,    -- Paired change of `overconfidence_gap` from step 0.
    delta_overconfidence_gap_lo DOUBLE, -- Lower end of its 95% interval.
    delta_overconfidence_gap_hi DOUBLE, -- Upper end of its 95% interval.
    delta_entropy DOUBLE,               -- Paired change of `entropy` from step 0.
    delta_entropy_lo DOUBLE,            -- Lower end of its 95% interval.
    delta_entropy_hi DOUBLE,            -- Upper end of its 95% interval.
    share_locked_in DOUBLE,             -- Share of items whose top option never changes after this step.
    share_locked_in_lo DOUBLE,          -- Lower end of its 95% interval.
    share_locked_in_hi DOUBLE,          -- Upper end of its 95% interval.
    lock_in_step DOUBLE,                -- Mean step from which the top option stays. The same at every step.
    lock_in_step_lo DOUBLE,             -- Lower end of its 95% interval.
    lock_in_step_hi DOUBLE              -- Upper end of its 95% interval.
);
