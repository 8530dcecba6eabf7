-- One estimate of a reader's distribution for an item at a step, with its scores. They are NULL where it is invalid.
CREATE TABLE estimates (
    dataset VARCHAR,        -- Name of the dataset.
    uid VARCHAR,            -- Id of the item.
    model VARCHAR,          -- The model that read the prefix, or was asked.
    cot_source VARCHAR,     -- Who wrote the trace.
    step INTEGER,           -- Which prefix it follows, from 0.
    progress DOUBLE,        -- The step over the number of steps, from 0 to 1.
    estimator VARCHAR,      -- `logits`, `sampled` or `verbalised`, on the item's first trace; or the mean softmax `over_traces` or `over_orders`.
    trace_in VARCHAR,       -- Where the model got the prefix: in its own `reasoning`, or for a hosted API in its `own_turn` or in the `prompt`.
    probabilities DOUBLE[], -- The probability of each of `items.options`.
    n_valid INTEGER,        -- The replies or readings that could be used. A mean of readings needs all of them.
    n_total INTEGER,        -- All of them.
    valid_share DOUBLE,     -- `n_valid` over `n_total`.
    replies VARCHAR[],      -- For `sampled` and `verbalised`, what the model wrote.
    {metric} DOUBLE         -- {description}
);

-- One cell's mean scores at a step under one estimator, and their paired differences from those of `logits`.
CREATE TABLE estimate_metrics (
    dataset VARCHAR,                         -- Name of the dataset.
    model VARCHAR,                           -- The model that read the prefixes, or was asked.
    cot_source VARCHAR,                      -- Who wrote the traces.
    step INTEGER,                            -- Which prefix it follows, from 0.
    progress DOUBLE,                         -- The step over the number of steps, from 0 to 1.
    estimator VARCHAR,                       -- As in `estimates`. `over_orders` has the order-averaged scores.
    trace_in VARCHAR,                        -- As in `estimates`.
    n INTEGER,                               -- Items that have a valid estimate.
    n_excluded INTEGER,                      -- Items of the dataset that have none.
    valid_share DOUBLE,                      -- Share of the replies or readings that could be used.
    label_origin VARCHAR,                    -- `human`, or `model` if any item of the dataset is model-labelled.
    difference_n INTEGER,                    -- Items behind the differences: those that have logits too. 0 for a hosted API.
    {metric} DOUBLE WITH interval,           -- Mean over the items. Per item: {description}
    difference_{metric} DOUBLE WITH interval -- Mean of `{metric}` minus that of the estimator `logits`.
);
