-- One point of the calibration curve. Figures are means over seeds, and counts are sums.
CREATE TABLE calibration (
    model VARCHAR,                                       -- The model that answered.
    budget_mode VARCHAR,                                 -- How the budget was set: `forced` or `prompted`.
    budget VARCHAR,                                      -- Name of the budget.
    budget_tokens INTEGER,                               -- Reasoning tokens that the budget allows.
    signal VARCHAR,                                      -- Which confidence: `stated`, `token`, `consistency` or `p_true`.
    n_questions INTEGER,                                 -- Questions asked.
    n_seeds INTEGER,                                     -- Seeds run.
    n_valid INTEGER,                                     -- Responses that have this signal.
    n_total INTEGER,                                     -- All responses.
    accuracy DOUBLE WITH spread AND interval,            -- Share of the valid responses that are right.
    accuracy_all DOUBLE WITH spread AND interval,        -- Share of all responses that are valid and right.
    mean_confidence DOUBLE WITH spread AND interval,     -- Mean confidence of the valid responses.
    ece DOUBLE WITH spread AND cautious interval,        -- Expected calibration error of the valid responses.
    overconfidence_gap DOUBLE WITH spread AND interval,  -- Mean confidence minus accuracy.
    brier DOUBLE WITH spread AND interval,               -- Mean squared difference between confidence and correctness.
    auroc DOUBLE WITH spread AND interval,               -- Chance that a right answer has more confidence than a wrong one. NULL without both.
    wrong_and_confident DOUBLE WITH spread AND interval, -- Wrong answers per seed at `overconfidence_threshold` or more.
    mean_reasoning_tokens DOUBLE,                        -- Mean reasoning tokens really used.
    share_reaching_budget DOUBLE,                        -- Share of the traces that used the whole budget.
    ece_floor DOUBLE,                                    -- The ECE that a perfectly calibrated model would get by chance with the same confidences.
    smooth_ece DOUBLE,                                   -- Smooth ECE, which needs no bins. Chance raises it too.
    n_unsure INTEGER                                     -- Responses whose verdict is only the rules' best guess.
);

-- As `calibration`, on the easy controls.
CREATE TABLE control_calibration (
    LIKE calibration
);

-- One seed's calibration at a budget.
CREATE TABLE calibration_by_seed (
    model VARCHAR,                -- The model that answered.
    budget_mode VARCHAR,          -- How the budget was set: `forced` or `prompted`.
    budget VARCHAR,               -- Name of the budget.
    budget_tokens INTEGER,        -- Reasoning tokens that the budget allows.
    signal VARCHAR,               -- Which confidence: `stated`, `token`, `consistency` or `p_true`.
    seed BIGINT,                  -- Seed of the sample.
    n_valid INTEGER,              -- Responses that have this signal.
    n_total INTEGER,              -- All responses.
    accuracy DOUBLE,              -- Share of the valid responses that are right.
    accuracy_all DOUBLE,          -- Share of all responses that are valid and right.
    mean_confidence DOUBLE,       -- Mean confidence of the valid responses.
    ece DOUBLE,                   -- Expected calibration error of the valid responses.
    overconfidence_gap DOUBLE,    -- Mean confidence minus accuracy.
    brier DOUBLE,                 -- Mean squared difference between confidence and correctness.
    auroc DOUBLE,                 -- Chance that a right answer has more confidence than a wrong one. NULL without both.
    wrong_and_confident INTEGER,  -- Wrong answers at `overconfidence_threshold` or more.
    mean_reasoning_tokens DOUBLE, -- Mean reasoning tokens really used.
    share_reaching_budget DOUBLE, -- Share of the traces that used the whole budget.
    ece_floor DOUBLE,             -- The ECE that a perfectly calibrated model would get by chance with the same confidences.
    smooth_ece DOUBLE             -- Smooth ECE, which needs no bins. Chance raises it too.
);

-- One confidence bin of a reliability diagram, with the seeds pooled. Empty bins have no row.
CREATE TABLE reliability (
    model VARCHAR,                -- The model that answered.
    budget_mode VARCHAR,          -- How the budget was set: `forced` or `prompted`.
    budget VARCHAR,               -- Name of the budget.
    budget_tokens INTEGER,        -- Reasoning tokens that the budget allows.
    signal VARCHAR,               -- Which confidence: `stated`, `token`, `consistency` or `p_true`.
    bin INTEGER,                  -- Number of the bin, from 0.
    bin_start DOUBLE,             -- The lowest confidence in the bin.
    bin_end DOUBLE,               -- Where the next bin starts. The last bin includes 1.
    n INTEGER,                    -- Valid responses in the bin.
    mean_confidence DOUBLE,       -- Their mean confidence.
    accuracy DOUBLE WITH interval -- The share of them that is right.
);

-- One way to recalibrate a confidence, scored on held-out questions. Figures are means over seeds.
CREATE TABLE recalibration (
    model VARCHAR,                     -- The model that answered.
    budget_mode VARCHAR,               -- How the budget was set: `forced` or `prompted`.
    budget VARCHAR,                    -- Name of the budget.
    budget_tokens INTEGER,             -- Reasoning tokens that the budget allows.
    signal VARCHAR,                    -- Which confidence: `stated`, `token`, `consistency` or `p_true`.
    method VARCHAR,                    -- `none`, `platt`, `isotonic`, or `constant`: the other questions' accuracy, whatever the confidence.
    n_questions INTEGER,               -- Questions with a valid response. With fewer than 10, there is no row.
    n_valid INTEGER,                   -- Responses that have this signal.
    n_total INTEGER,                   -- All responses.
    ece DOUBLE WITH cautious interval, -- Expected calibration error after recalibration.
    ece_floor DOUBLE,                  -- The ECE that a perfectly calibrated model would get by chance with the same confidences.
    smooth_ece DOUBLE,                 -- Smooth ECE, which needs no bins. Chance raises it too.
    brier DOUBLE WITH interval         -- Brier score after recalibration.
);

-- Accuracy on the most confident share of the valid responses, with the seeds pooled.
CREATE TABLE selective_accuracy (
    model VARCHAR,                -- The model that answered.
    budget_mode VARCHAR,          -- How the budget was set: `forced` or `prompted`.
    budget VARCHAR,               -- Name of the budget.
    budget_tokens INTEGER,        -- Reasoning tokens that the budget allows.
    signal VARCHAR,               -- Which confidence: `stated`, `token`, `consistency` or `p_true`.
    coverage DOUBLE,              -- Share of the valid responses that is kept, from 0.1 to 1.
    threshold DOUBLE,             -- The lowest confidence kept. The responses at it are each kept in equal part.
    n_kept DOUBLE,                -- Responses kept: `coverage` times `n_valid`.
    n_valid INTEGER,              -- Responses that have this signal.
    n_total INTEGER,              -- All responses.
    accuracy DOUBLE WITH interval -- Share of the kept responses that are right.
);

-- One verdict on the shape of the seed-mean ECE over the budgets.
-- A question and seed counts only if its response is valid at every compared budget.
CREATE TABLE drift (
    model VARCHAR,                            -- The model that answered.
    budget_mode VARCHAR,                      -- How the budget was set: `forced` or `prompted`.
    signal VARCHAR,                           -- Which confidence: `stated`, `token`, `consistency` or `p_true`.
    verdict VARCHAR,                          -- `u_shaped`, `hump`, `mixed`, `rising`, `falling`, `inconclusive`, or `needs_judge` if the shape rests on unsure verdicts.
    reason VARCHAR,                           -- The evidence for the verdict, or why there is none, as a sentence.
    turning_budget VARCHAR,                   -- The bottom of the U, or else the top of the hump.
    n_questions INTEGER,                      -- Questions that the verdict rests on.
    n_budgets INTEGER,                        -- Budgets compared. One with too few valid responses is left out, and named in `reason`.
    n_comparisons INTEGER,                    -- Pairs of budgets that the verdict allows for.
    ece_change DOUBLE WITH cautious interval, -- ECE at the largest of these budgets minus ECE at the smallest.
    n_common INTEGER,                         -- Responses per budget that are valid at every compared budget, or with no comparison at all budgets.
    n_responses INTEGER,                      -- All responses per budget.
    ece_floor_change DOUBLE,                  -- The same change in `ece_floor`: what chance alone would give.
    p_value DOUBLE                            -- Of the differences that the verdict needs, allowing for all pairs of budgets. NULL without a shape.
);

-- One signature of hypothesis lock-in.
-- `lock_in_tokens`: mean reasoning tokens at the checkpoint after which the answer never changes.
-- `locked_from_start`: share of traces whose answer is the same at every checkpoint.
-- `wrong_across_budgets`: share of the wrong answers at the smallest budget that every budget repeats.
-- `confidence_growth`: on those answers, stated confidence at the largest budget minus that at the smallest.
-- `wrong_across_seeds`: chance that another seed repeats a wrong answer, per budget.
-- `correction_rate` and `corruption_rate`: share of wrong answers that turn right, and of right ones that turn
-- wrong, from each budget to the next and from the smallest to the largest.
CREATE TABLE lock_in (
    model VARCHAR,             -- The model that answered.
    budget_mode VARCHAR,       -- How the budget was set: `forced` or `prompted`.
    signature VARCHAR,         -- Name of the signature.
    from_budget VARCHAR,       -- The first budget that it spans. NULL for signatures over checkpoints.
    to_budget VARCHAR,         -- The last budget that it spans. NULL for signatures over checkpoints.
    n INTEGER,                 -- Traces or answers that it is a mean of.
    value DOUBLE WITH interval -- The signature. NULL if `n` is 0.
);

-- Two models' stated confidence against each other, on the questions that both have: at each budget that they share,
-- or else at each one's largest.
CREATE TABLE calibration_comparisons (
    budget_mode VARCHAR,             -- That of the two models, or of the one that is not imported.
    name_a VARCHAR,                  -- The model that comes first in the alphabet.
    name_b VARCHAR,                  -- The other.
    budget_a VARCHAR,                -- Name of the budget of `name_a`.
    budget_b VARCHAR,                -- Name of the budget of `name_b`.
    is_largest BOOLEAN,              -- Whether these are the largest budgets at which the two are compared.
    metric VARCHAR,                  -- A column of `calibration`.
    n INTEGER,                       -- Questions behind the comparison.
    score_a DOUBLE,                  -- The figure of `name_a` on these questions.
    score_b DOUBLE,                  -- The figure of `name_b` on them.
    difference DOUBLE WITH interval, -- `score_a` minus `score_b`.
    better VARCHAR                   -- The better one, if that holds after allowing for all rows of this set.
);
