-- One cell, or the pool of all models, at its last step under one map. Each item is scored by a fit on other items,
-- and the intervals allow for that fit. An item's replicates are averaged.
CREATE TABLE maps (
    dataset VARCHAR,                    -- Name of the dataset.
    model VARCHAR,                      -- The reader or predictor, or `pool`.
    cot_source VARCHAR,                 -- Who wrote the traces. NULL for the pool.
    map VARCHAR,                        -- `none` for the softmax as it is, `temperature`, `bias` or `matrix`.
    n INTEGER,                          -- Labelled items behind the means.
    n_excluded INTEGER,                 -- Labelled items of the dataset that have no reading.
    label_origin VARCHAR,               -- `human`, or `model` if any item of the dataset is model-labelled.
    {metric} DOUBLE WITH interval,      -- Mean over the items. Per item: {description}
    jsd_change DOUBLE WITH interval,    -- `jsd` minus that under `none`. NULL for the pool.
    jsd_over_mean DOUBLE WITH interval, -- `jsd` minus that of the items' mean distribution.
    effect VARCHAR,                     -- `helps` or `harms`, if `jsd_change` is 0.005 or more, and clear after allowing for all rows.
    beats_mean BOOLEAN,                 -- True if `jsd` and the cross-entropy are clearly below the mean distribution's.
    worth_labels DOUBLE                 -- Fresh labels per item whose shares have this `jsd`: 0 for under one, and at most 100. NULL without label counts.
);

-- A map that is fitted on some random items and scored on the rest. It is made for each model's best cell, and the pool.
CREATE TABLE learning_curves (
    dataset VARCHAR,    -- Name of the dataset.
    model VARCHAR,      -- The reader or predictor, or `pool`.
    cot_source VARCHAR, -- Who wrote the traces. NULL for the pool.
    map VARCHAR,        -- `temperature`, `bias` or `matrix`.
    n_fitted INTEGER,   -- Labelled items that it is fitted on.
    n INTEGER,          -- Items that it is scored on.
    jsd DOUBLE,         -- Mean JS distance, over 20 draws of the items.
    jsd_lo DOUBLE,      -- The second best of those draws.
    jsd_hi DOUBLE       -- The second worst.
);

-- One factor's share of the variance in JS distance among the cells at their last step, before and after `bias`.
CREATE TABLE map_anova (
    dataset VARCHAR,                       -- Name of the dataset.
    map VARCHAR,                           -- `none` or `bias`.
    factor VARCHAR,                        -- `model`, `cot_source` or `residual`.
    n INTEGER,                             -- Items that have a score in every cell.
    n_cells INTEGER,                       -- Cells in the grid.
    sum_sq DOUBLE,                         -- Sum of squares.
    contribution_pct DOUBLE WITH interval, -- Percentage of the summed squares, residual included.
    p_value DOUBLE                         -- Test over items of whether the factor has any effect. NULL for the residual.
);

-- The distribution for one item without labels, from the map that had the lowest JS distance on the labelled ones.
CREATE TABLE soft_labels (
    dataset VARCHAR,                   -- Name of the dataset.
    uid VARCHAR,                       -- Id of the item.
    options VARCHAR[],                 -- Names of its options.
    probabilities DOUBLE[],            -- The share of the labels that each option is expected to get. They are a model's.
    model VARCHAR,                     -- The reader or predictor behind it, or `pool`.
    cot_source VARCHAR,                -- Who wrote the traces. NULL for the pool.
    map VARCHAR,                       -- The map, here fitted on all labelled items.
    n_labelled INTEGER,                -- The number of those.
    expected_jsd DOUBLE WITH interval, -- That map's `jsd` in `maps`. It holds for items like the labelled ones.
    beats_mean BOOLEAN                 -- If false, the labelled items' mean distribution may be as good.
);
