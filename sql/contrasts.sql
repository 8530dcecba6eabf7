-- One variant's figure minus that of `base`, paired by item or by question. A key of the other study is NULL.
CREATE TABLE contrasts (
    variant VARCHAR,          -- Name of the variant.
    study VARCHAR,            -- `cross_cot` or `calibration`.
    dataset VARCHAR,          -- Name of the dataset. For calibration, of the question set. Its easy questions are `controls`, or `<set> controls`.
    model VARCHAR,            -- The model that read the prefixes, or that answered.
    metric VARCHAR,           -- A column of `metrics` or of `calibration`. `delta_accuracy` and `delta_jsd` compare the changes from step 0, and `jsd gap, ...` a difference of `group_comparisons`.
    difference DOUBLE,        -- `variant_value` minus `base_value`.
    difference_lo DOUBLE,     -- Lower end of its 95% interval, which is a cautious one for `ece`.
    difference_hi DOUBLE,     -- Upper end of that interval.
    n INTEGER,                -- Items or questions behind it: those that have a score on both sides.
    n_excluded INTEGER,       -- Those of `base` that are left out.
    base_value DOUBLE,        -- The figure of `base` on these items or questions.
    variant_value DOUBLE,     -- The variant's figure on them.
    cot_source VARCHAR,       -- Who wrote the traces.
    step INTEGER,             -- The variant's step.
    progress DOUBLE,          -- That step over the variant's number of steps. `base` is taken at the same progress.
    probability_mode VARCHAR, -- `linear`, `softmax`, `proportional` or `tempered`. NULL with an `estimator`.
    estimator VARCHAR,        -- Where scores of `estimates` are compared, their estimator.
    budget_mode VARCHAR,      -- How the budget was set: `forced` or `prompted`.
    budget VARCHAR,           -- Name of the budget, which both sides have.
    budget_tokens INTEGER,    -- Reasoning tokens that it allows in the variant.
    signal VARCHAR            -- Which confidence: `stated`, `token`, `consistency` or `p_true`.
);
