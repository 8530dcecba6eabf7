-- How often one cell's answer depends on the order of the options, at a step.
CREATE TABLE order_effects (
    dataset VARCHAR,                   -- Name of the dataset.
    model VARCHAR,                     -- The model that read the prefixes.
    cot_source VARCHAR,                -- Who wrote the traces.
    step INTEGER,                      -- Which prefix was read, from 0.
    progress DOUBLE,                   -- The step over the number of steps, from 0 to 1.
    n INTEGER,                         -- Items that have been read under all their orders.
    n_excluded INTEGER,                -- Items of the dataset that are left out.
    share_changed DOUBLE WITH interval -- Share of items whose top option is not the same under all orders. After step 0 each order has its own trace, so chance adds to it.
);

-- One letter's softmax probability in a cell at a step, as a mean over the orders and the items.
CREATE TABLE letter_probabilities (
    dataset VARCHAR,                  -- Name of the dataset.
    model VARCHAR,                    -- The model that read the prefixes.
    cot_source VARCHAR,               -- Who wrote the traces.
    step INTEGER,                     -- Which prefix was read, from 0.
    progress DOUBLE,                  -- The step over the number of steps, from 0 to 1.
    letter VARCHAR,                   -- The letter, whichever option it stood for.
    n INTEGER,                        -- Items that have this letter, and have been read under all their orders.
    probability DOUBLE WITH interval, -- Its mean probability.
    expected DOUBLE,                  -- What it would get if only the options counted. Under `rotations` and `all`, 1 over their number.
    bias DOUBLE WITH interval         -- `probability` minus `expected`.
);
