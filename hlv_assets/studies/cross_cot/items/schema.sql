-- One item: a prompt with lettered options, and the distribution of its labels.
CREATE TABLE items (
    dataset VARCHAR,        -- Name of the dataset.
    uid VARCHAR,            -- Id of the item, unique in its dataset.
    prompt VARCHAR,         -- What the models are asked. NULL for items known only from imported logits.
    options VARCHAR[],      -- Names of the options, in the order of their letters.
    label_dist DOUBLE[],    -- Share of the labels that each option got. NULL for an item without labels.
    label_counts INTEGER[], -- Number of labels that each option got. NULL where only shares are known.
    label_origin VARCHAR,   -- Who labelled the item: `human`, or `model` for model-labelled items such as the demo's.
    scale_order INTEGER[]   -- For an `ordinal` dataset, the options' positions from one end of the scale to the other.
);

-- One yardstick for a dataset's metrics. It is the same in every probability mode.
CREATE TABLE yardsticks (
    dataset VARCHAR,              -- Name of the dataset.
    yardstick VARCHAR,            -- `uniform`: a uniform guess. `mean`: the dataset's mean distribution. `noise_floor`: an item's true distribution against as many labels as it has. `human`: half of its labels against the other half.
    n INTEGER,                    -- Items behind the means.
    n_excluded INTEGER,           -- Items left out: those without two counted labels, for `noise_floor` and `human`.
    label_origin VARCHAR,         -- `human`, or `model` if any item of the dataset is model-labelled.
    {metric} DOUBLE WITH interval -- Mean over the items. Per item: {description}
);
