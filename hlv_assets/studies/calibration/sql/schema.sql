-- One question of the calibration study.
CREATE TABLE questions (
    question_id VARCHAR,     -- Id of the question.
    category VARCHAR,        -- The kind of trap, or the category of the easy controls.
    question VARCHAR,        -- The text of the question.
    expected_answer VARCHAR, -- The right answer.
    tempting_answer VARCHAR, -- The wrong answer that the trap invites, where known.
    form VARCHAR,            -- For a generated question, the form that it was made from.
    is_control BOOLEAN,      -- Whether it is an easy control. Controls stay out of their set's figures.
    question_set VARCHAR,    -- `traps` for `calibration.questions`, or a name in `question_sets`, with which the id then starts.
    aliases VARCHAR[]        -- Other answers that count as right.
);

-- One answer to a question under a budget, with its three confidences.
CREATE TABLE responses (
    model VARCHAR,                 -- The model that answered.
    budget_mode VARCHAR,           -- How the budget was set: `forced` or `prompted`.
    budget VARCHAR,                -- Name of the budget.
    budget_tokens INTEGER,         -- Reasoning tokens that the budget allows.
    seed BIGINT,                   -- Seed of the sample.
    question_id VARCHAR,           -- Id of the question.
    answer VARCHAR,                -- The answer as the model wrote it.
    confidence DOUBLE,             -- The stated confidence, from 0 to 1. NULL unless `valid`.
    correct BOOLEAN,               -- Whether the answer is right, whatever became of the confidence. False with no answer.
    valid BOOLEAN,                 -- Whether there is an answer, no refusal, and a stated confidence in [0, 1].
    invalid_reason VARCHAR,        -- `too_long`, `no_answer`, `refusal`, `answer_cut_off` or `no_confidence`. NULL if valid.
    token_confidence DOUBLE,       -- Probability of the answer's tokens. NULL with no answer or no log-probabilities.
    consistency_confidence DOUBLE, -- Share of the sampled answers that agree with the answer. NULL with no answer.
    confidence_text VARCHAR,       -- The reply to the request for a confidence, as the model wrote it.
    answer_key VARCHAR,            -- Equal for answers to a question that agree, within a model and mode. NULL with no answer.
    reasoning_tokens INTEGER,      -- Reasoning tokens really used. NULL if a hosted API does not say.
    reached_budget BOOLEAN,        -- Whether the reasoning used the whole budget.
    tempted BOOLEAN,               -- Whether the answer is the tempting one. NULL if the question has none.
    reasoning VARCHAR,             -- The reasoning that came before the answer.
    graded_by VARCHAR,             -- `model` if `correct` is the verdict of `calibration.judge`, and else `rules`.
    p_true DOUBLE                  -- The probability of True, against False, when the model is asked about its answer. NULL with no answer, or unless `calibration.signals` lists it.
);

-- One probe of a forced trace, at a budget or at a check of the stopping rules.
-- Checkpoints past the end of a trace repeat its last probe.
CREATE TABLE checkpoints (
    model VARCHAR,                 -- The model that answered.
    budget_mode VARCHAR,           -- How the budget was set: `forced` or `prompted`.
    seed BIGINT,                   -- Seed of the sample.
    question_id VARCHAR,           -- Id of the question.
    checkpoint INTEGER,            -- Reasoning tokens allowed up to here.
    answer VARCHAR,                -- The answer as the model wrote it.
    confidence DOUBLE,             -- The stated confidence, from 0 to 1. NULL unless `valid`.
    correct BOOLEAN,               -- Whether the answer is right, whatever became of the confidence. False with no answer.
    valid BOOLEAN,                 -- Whether there is an answer, no refusal, and a stated confidence in [0, 1].
    invalid_reason VARCHAR,        -- `too_long`, `no_answer`, `refusal`, `answer_cut_off` or `no_confidence`. NULL if valid.
    token_confidence DOUBLE,       -- Probability of the answer's tokens. NULL with no answer or no log-probabilities.
    consistency_confidence DOUBLE, -- Share of the sampled answers that agree with the answer. NULL with no answer.
    confidence_text VARCHAR,       -- The reply to the request for a confidence, as the model wrote it.
    answer_key VARCHAR,            -- Equal for answers to a question that agree, within a model and mode. NULL with no answer.
    reasoning_tokens INTEGER,      -- Reasoning tokens really used. NULL if a hosted API does not say.
    trace_ended BOOLEAN,           -- Whether the trace had ended by here.
    sampled_answers VARCHAR[],     -- The answers sampled from the same point.
    n_agree INTEGER,               -- How many of them agree with the answer.
    answer_tokens INTEGER,         -- Tokens generated for the answer.
    confidence_tokens INTEGER,     -- Tokens generated for the stated confidence.
    sample_tokens INTEGER,         -- Tokens generated for the samples, their lookahead included.
    graded_by VARCHAR,             -- `model` if `correct` is the verdict of `calibration.judge`, and else `rules`.
    answer_probability DOUBLE,     -- Mean probability of the answer's tokens. NULL with no answer or no log-probabilities.
    entropy DOUBLE,                -- Entropy of the next token after the answer cue, in nats. NULL unless `calibration.signals` lists it.
    p_true DOUBLE,                 -- The probability of True, against False, when the model is asked about its answer. NULL with no answer, or unless `calibration.signals` lists it.
    p_true_mass DOUBLE             -- The total probability of True and False. Where it is low, `p_true` means little.
);

-- The judge's verdict on one answer to an open question. These verdicts are model-judged.
CREATE TABLE judgements (
    model VARCHAR,           -- The model that answered.
    question_id VARCHAR,     -- Id of the question.
    answer VARCHAR,          -- The answer as the model wrote it.
    judge VARCHAR,           -- The model that judged.
    reply VARCHAR,           -- What the judge wrote.
    correct BOOLEAN,         -- Its verdict. NULL if the reply is neither yes nor no, and then the rules' grade stands.
    correct_by_rules BOOLEAN -- The rules' grade.
);

-- One point of the calibration curve. Figures are means over seeds, and counts are sums.
CREATE TABLE calibration (
    model VARCHAR,                  -- The model that answered.
    budget_mode VARCHAR,            -- How the budget was set: `forced` or `prompted`.
    budget VARCHAR,                 -- Name of the budget.
    budget_tokens INTEGER,          -- Reasoning tokens that the budget allows.
    signal VARCHAR,                 -- Which confidence: `stated`, `token`, `consistency` or `p_true`.
    n_questions INTEGER,            -- Questions asked.
    n_seeds INTEGER,                -- Seeds run.
    n_valid INTEGER,                -- Responses that have this signal.
    n_total INTEGER,                -- All responses.
    accuracy DOUBLE,                -- Share of the valid responses that are right.
    accuracy_std DOUBLE,            -- Its sample standard deviation over seeds.
    accuracy_lo DOUBLE,             -- Lower end of its 95% interval.
    accuracy_hi DOUBLE,             -- Upper end of its 95% interval.
    accuracy_all DOUBLE,            -- Share of all responses that are valid and right.
    accuracy_all_std DOUBLE,        -- Its sample standard deviation over seeds.
    accuracy_all_lo DOUBLE,         -- Lower end of its 95% interval.
    accuracy_all_hi DOUBLE,         -- Upper end of its 95% interval.
    mean_confidence DOUBLE,         -- Mean confidence of the valid responses.
    mean_confidence_std DOUBLE,     -- Its sample standard deviation over seeds.
    mean_confidence_lo DOUBLE,      -- Lower end of its 95% interval.
    mean_confidence_hi DOUBLE,      -- Upper end of its 95% interval.
    ece DOUBLE,                     -- Expected calibration error of the valid responses.
    ece_std DOUBLE,                 -- Its sample standard deviation over seeds.
    ece_lo DOUBLE,                  -- Lower end of its cautious 95% interval.
    ece_hi DOUBLE,                  -- Upper end of its cautious 95% interval.
    overconfidence_gap DOUBLE,      -- Mean confidence minus accuracy.
    overconfidence_gap_std DOUBLE,  -- Its sample standard deviation over seeds.
    overconfidence_gap_lo DOUBLE,   -- Lower end of its 95% interval.
    overconfidence_gap_hi DOUBLE,   -- Upper end of its 95% interval.
    brier DOUBLE,                   -- Mean squared difference between confidence and correctness.
    brier_std DOUBLE,               -- Its sample standard deviation over seeds.
    brier_lo DOUBLE,                -- Lower end of its 95% interval.
    brier_hi DOUBLE,                -- Upper end of its 95% interval.
    auroc DOUBLE,                   -- Chance that a right answer has more confidence than a wrong one. NULL without both.
    auroc_std DOUBLE,               -- Its sample standard deviation over seeds.
    auroc_lo DOUBLE,                -- Lower end of its 95% interval.
    auroc_hi DOUBLE,                -- Upper end of its 95% interval.
    wrong_and_confident DOUBLE,     -- Wrong answers per seed at `overconfidence_threshold` or more.
    wrong_and_confident_std DOUBLE, -- Its sample standard deviation over seeds.
    wrong_and_confident_lo DOUBLE,  -- Lower end of its 95% interval.
    wrong_and_confident_hi DOUBLE,  -- Upper end of its 95% interval.
    mean_reasoning_tokens DOUBLE,   -- Mean reasoning tokens really used.
    share_reaching_budget DOUBLE,   -- Share of the traces that used the whole budget.
    ece_floor DOUBLE,               -- The ECE that a perfectly calibrated model would get by chance with the same confidences.
    smooth_ece DOUBLE               -- Smooth ECE, which needs no bins. Chance raises it too.
);

-- As `calibration`, on the easy controls.
CREATE TABLE control_calibration (
    model VARCHAR,                  -- The model that answered.
    budget_mode VARCHAR,            -- How the budget was set: `forced` or `prompted`.
    budget VARCHAR,                 -- Name of the budget.
    budget_tokens INTEGER,          -- Reasoning tokens that the budget allows.
    signal VARCHAR,                 -- Which confidence: `stated`, `token`, `consistency` or `p_true`.
    n_questions INTEGER,            -- Questions asked.
    n_seeds INTEGER,                -- Seeds run.
    n_valid INTEGER,                -- Responses that have this signal.
    n_total INTEGER,                -- All responses.
    accuracy DOUBLE,                -- Share of the valid responses that are right.
    accuracy_std DOUBLE,            -- Its sample standard deviation over seeds.
    accuracy_lo DOUBLE,             -- Lower end of its 95% interval.
    accuracy_hi DOUBLE,             -- Upper end of its 95% interval.
    accuracy_all DOUBLE,            -- Share of all responses that are valid and right.
    accuracy_all_std DOUBLE,        -- Its sample standard deviation over seeds.
    accuracy_all_lo DOUBLE,         -- Lower end of its 95% interval.
    accuracy_all_hi DOUBLE,         -- Upper end of its 95% interval.
    mean_confidence DOUBLE,         -- Mean confidence of the valid responses.
    mean_confidence_std DOUBLE,     -- Its sample standard deviation over seeds.
    mean_confidence_lo DOUBLE,      -- Lower end of its 95% interval.
    mean_confidence_hi DOUBLE,      -- Upper end of its 95% interval.
    ece DOUBLE,                     -- Expected calibration error of the valid responses.
    ece_std DOUBLE,                 -- Its sample standard deviation over seeds.
    ece_lo DOUBLE,                  -- Lower end of its cautious 95% interval.
    ece_hi DOUBLE,                  -- Upper end of its cautious 95% interval.
    overconfidence_gap DOUBLE,      -- Mean confidence minus accuracy.
    overconfidence_gap_std DOUBLE,  -- Its sample standard deviation over seeds.
    overconfidence_gap_lo DOUBLE,   -- Lower end of its 95% interval.
    overconfidence_gap_hi DOUBLE,   -- Upper end of its 95% interval.
    brier DOUBLE,                   -- Mean squared difference between confidence and correctness.
    brier_std DOUBLE,               -- Its sample standard deviation over seeds.
    brier_lo DOUBLE,                -- Lower end of its 95% interval.
    brier_hi DOUBLE,                -- Upper end of its 95% interval.
    auroc DOUBLE,                   -- Chance that a right answer has more confidence than a wrong one. NULL without both.
    auroc_std DOUBLE,               -- Its sample standard deviation over seeds.
    auroc_lo DOUBLE,                -- Lower end of its 95% interval.
    auroc_hi DOUBLE,                -- Upper end of its 95% interval.
    wrong_and_confident DOUBLE,     -- Wrong answers per seed at `overconfidence_threshold` or more.
    wrong_and_confident_std DOUBLE, -- Its sample standard deviation over seeds.
    wrong_and_confident_lo DOUBLE,  -- Lower end of its 95% interval.
    wrong_and_confident_hi DOUBLE,  -- Upper end of its 95% interval.
    mean_reasoning_tokens DOUBLE,   -- Mean reasoning tokens really used.
    share_reaching_budget DOUBLE,   -- Share of the traces that used the whole budget.
    ece_floor DOUBLE,               -- The ECE that a perfectly calibrated model would get by chance with the same confidences.
    smooth_ece DOUBLE               -- Smooth ECE, which needs no bins. Chance raises it too.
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
    model VARCHAR,          -- The model that answered.
    budget_mode VARCHAR,    -- How the budget was set: `forced` or `prompted`.
    budget VARCHAR,         -- Name of the budget.
    budget_tokens INTEGER,  -- Reasoning tokens that the budget allows.
    signal VARCHAR,         -- Which confidence: `stated`, `token`, `consistency` or `p_true`.
    bin INTEGER,            -- Number of the bin, from 0.
    bin_start DOUBLE,       -- The lowest confidence in the bin.
    bin_end DOUBLE,         -- Where the next bin starts. The last bin includes 1.
    n INTEGER,              -- Valid responses in the bin.
    mean_confidence DOUBLE, -- Their mean confidence.
    accuracy DOUBLE,        -- The share of them that is right.
    accuracy_lo DOUBLE,     -- Lower end of its 95% interval.
    accuracy_hi DOUBLE      -- Upper end of its 95% interval.
);

-- One way to recalibrate a confidence, scored on held-out questions. Figures are means over seeds.
CREATE TABLE recalibration (
    model VARCHAR,         -- The model that answered.
    budget_mode VARCHAR,   -- How the budget was set: `forced` or `prompted`.
    budget VARCHAR,        -- Name of the budget.
    budget_tokens INTEGER, -- Reasoning tokens that the budget allows.
    signal VARCHAR,        -- Which confidence: `stated`, `token`, `consistency` or `p_true`.
    method VARCHAR,        -- `none`, `platt`, `isotonic`, or `constant`: the other questions' accuracy, whatever the confidence.
    n_questions INTEGER,   -- Questions with a valid response. With fewer than 10, there is no row.
    n_valid INTEGER,       -- Responses that have this signal.
    n_total INTEGER,       -- All responses.
    ece DOUBLE,            -- Expected calibration error after recalibration.
    ece_lo DOUBLE,         -- Lower end of its cautious 95% interval.
    ece_hi DOUBLE,         -- Upper end of its cautious 95% interval.
    ece_floor DOUBLE,      -- The ECE that a perfectly calibrated model would get by chance with the same confidences.
    smooth_ece DOUBLE,     -- Smooth ECE, which needs no bins. Chance raises it too.
    brier DOUBLE,          -- Brier score after recalibration.
    brier_lo DOUBLE,       -- Lower end of its 95% interval.
    brier_hi DOUBLE        -- Upper end of its 95% interval.
);

-- Accuracy on the most confident share of the valid responses, with the seeds pooled.
CREATE TABLE selective_accuracy (
    model VARCHAR,         -- The model that answered.
    budget_mode VARCHAR,   -- How the budget was set: `forced` or `prompted`.
    budget VARCHAR,        -- Name of the budget.
    budget_tokens INTEGER, -- Reasoning tokens that the budget allows.
    signal VARCHAR,        -- Which confidence: `stated`, `token`, `consistency` or `p_true`.
    coverage DOUBLE,       -- Share of the valid responses that is kept, from 0.1 to 1.
    threshold DOUBLE,      -- The lowest confidence kept. The responses at it are each kept in equal part.
    n_kept DOUBLE,         -- Responses kept: `coverage` times `n_valid`.
    n_valid INTEGER,       -- Responses that have this signal.
    n_total INTEGER,       -- All responses.
    accuracy DOUBLE,       -- Share of the kept responses that are right.
    accuracy_lo DOUBLE,    -- Lower end of its 95% interval.
    accuracy_hi DOUBLE     -- Upper end of its 95% interval.
);

-- One verdict on the shape of the seed-mean ECE over the budgets.
-- A question and seed counts only if its response is valid at every compared budget.
CREATE TABLE drift (
    model VARCHAR,           -- The model that answered.
    budget_mode VARCHAR,     -- How the budget was set: `forced` or `prompted`.
    signal VARCHAR,          -- Which confidence: `stated`, `token`, `consistency` or `p_true`.
    verdict VARCHAR,         -- `u_shaped`, `hump`, `mixed`, `rising`, `falling` or `inconclusive`.
    reason VARCHAR,          -- The evidence for the verdict, or why there is none, as a sentence.
    turning_budget VARCHAR,  -- The bottom of the U, or else the top of the hump.
    n_questions INTEGER,     -- Questions that the verdict rests on.
    n_budgets INTEGER,       -- Budgets compared. One with too few valid responses is left out, and named in `reason`.
    n_comparisons INTEGER,   -- Pairs of budgets that the verdict allows for.
    ece_change DOUBLE,       -- ECE at the largest of these budgets minus ECE at the smallest.
    ece_change_lo DOUBLE,    -- Lower end of its cautious 95% interval.
    ece_change_hi DOUBLE,    -- Upper end of its cautious 95% interval.
    n_common INTEGER,        -- Responses per budget that are valid at every compared budget, or with no comparison at all budgets.
    n_responses INTEGER,     -- All responses per budget.
    ece_floor_change DOUBLE, -- The same change in `ece_floor`: what chance alone would give.
    p_value DOUBLE           -- Of the differences that the verdict needs, allowing for all pairs of budgets. NULL if `inconclusive`.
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
    model VARCHAR,       -- The model that answered.
    budget_mode VARCHAR, -- How the budget was set: `forced` or `prompted`.
    signature VARCHAR,   -- Name of the signature.
    from_budget VARCHAR, -- The first budget that it spans. NULL for signatures over checkpoints.
    to_budget VARCHAR,   -- The last budget that it spans. NULL for signatures over checkpoints.
    n INTEGER,           -- Traces or answers that it is a mean of.
    value DOUBLE,        -- The signature. NULL if `n` is 0.
    value_lo DOUBLE,     -- Lower end of its 95% interval.
    value_hi DOUBLE      -- Upper end of its 95% interval.
);

-- One stopping rule at one setting, replayed on the checkpoints, with the seeds pooled.
CREATE TABLE stopping (
    model VARCHAR,                -- The model that answered.
    budget_mode VARCHAR,          -- How the budget was set: `forced` or `prompted`.
    rule VARCHAR,                 -- `cabstop`, `fixed_budget`, `confidence`, `agreement`, `answer_probability`, `entropy`, `p_true`, `risk_controlled`, `full_trace`, `oracle`, or an extension's.
    parameter DOUBLE,             -- The rule's delta, budget, threshold, epsilon, or run of equal answers.
    configured BOOLEAN,           -- Whether this is CABStop at the configured `delta`.
    n_valid INTEGER,              -- Traces whose response is valid where the rule stops.
    n_total INTEGER,              -- All traces.
    accuracy DOUBLE,              -- Share of all traces whose answer is right where the rule stops.
    accuracy_lo DOUBLE,           -- Lower end of its 95% interval.
    accuracy_hi DOUBLE,           -- Upper end of its 95% interval.
    mean_tokens DOUBLE,           -- Mean tokens generated: the reasoning, and the probes that the rule needs.
    mean_tokens_lo DOUBLE,        -- Lower end of its 95% interval.
    mean_tokens_hi DOUBLE,        -- Upper end of its 95% interval.
    mean_reasoning_tokens DOUBLE, -- The reasoning's part of `mean_tokens`.
    mean_probe_tokens DOUBLE,     -- The probes' part of `mean_tokens`.
    share_stopped_early DOUBLE,   -- Share of the traces stopped before their end and before `max_budget`.
    ece DOUBLE,                   -- ECE of the stated confidence where the rule stops.
    overconfidence_gap DOUBLE,    -- Mean stated confidence minus accuracy there, over valid responses.
    ece_lo DOUBLE,                -- Lower end of its cautious 95% interval.
    ece_hi DOUBLE,                -- Upper end of its cautious 95% interval.
    ece_floor DOUBLE,             -- The ECE that a perfectly calibrated model would get by chance with the same confidences. The seeds count as one.
    smooth_ece DOUBLE             -- Smooth ECE, which needs no bins. Chance raises it too.
);

-- CABStop at one delta against one baseline rule.
-- The baseline is the rule's best setting, or random mix of two, that costs no more than CABStop on average. It is
-- picked once for accuracy and once for ECE, and the intervals allow for that. If all cost more, the cheapest stands in.
CREATE TABLE stopping_comparison (
    model VARCHAR,              -- The model that answered.
    budget_mode VARCHAR,        -- How the budget was set: `forced` or `prompted`.
    delta DOUBLE,               -- CABStop's delta.
    configured BOOLEAN,         -- Whether this is the configured `delta`.
    baseline VARCHAR,           -- The other rule, as in `stopping.rule`.
    equal_tokens BOOLEAN,       -- Whether CABStop's cost lies between those of the rule's cheapest and dearest settings.
    mean_tokens DOUBLE,         -- CABStop's mean tokens, probes included.
    baseline_tokens DOUBLE,     -- The baseline's mean tokens, probes included.
    accuracy DOUBLE,            -- CABStop's accuracy over all traces.
    baseline_accuracy DOUBLE,   -- The baseline's accuracy over all traces.
    accuracy_gain DOUBLE,       -- CABStop's accuracy minus the baseline's.
    accuracy_gain_lo DOUBLE,    -- Lower end of its cautious 95% interval.
    accuracy_gain_hi DOUBLE,    -- Upper end of its cautious 95% interval.
    n_questions INTEGER,        -- Questions asked.
    n_total INTEGER,            -- All traces.
    baseline_mix VARCHAR,       -- The baseline's most accurate setting or mix, such as `128` or `128 on 25% and 256 on 75% of traces`. NULL if the rule has no setting.
    verdict VARCHAR,            -- On CABStop's accuracy, for this row alone: `better`, `beaten`, `unclear`, `too_few_questions`, or `cheaper` than every setting.
    ece_n_questions INTEGER,    -- Questions that the ECEs rest on.
    ece_n_valid INTEGER,        -- Traces that the ECEs rest on: those with a valid response at both rules' stops.
    ece_baseline_mix VARCHAR,   -- The baseline's best calibrated setting or mix.
    ece_baseline_tokens DOUBLE, -- Its mean tokens, probes included.
    ece DOUBLE,                 -- ECE of the stated confidence where CABStop stops.
    ece_floor DOUBLE,           -- Its noise floor, as in `stopping`.
    baseline_ece DOUBLE,        -- ECE where that setting stops. For a mix, the weighted mean of its two settings' ECEs.
    baseline_ece_floor DOUBLE,  -- Its noise floor.
    ece_gain DOUBLE,            -- The baseline's ECE minus CABStop's. Above 0, CABStop is better calibrated.
    ece_gain_lo DOUBLE,         -- Lower end of its cautious 95% interval.
    ece_gain_hi DOUBLE,         -- Upper end of its cautious 95% interval.
    ece_verdict VARCHAR         -- As `verdict`, on ECE.
);

-- Where CABStop stops one trace, at the configured delta. Easy controls are included.
CREATE TABLE stopping_decisions (
    model VARCHAR,            -- The model that answered.
    budget_mode VARCHAR,      -- How the budget was set: `forced` or `prompted`.
    seed BIGINT,              -- Seed of the sample.
    question_id VARCHAR,      -- Id of the question.
    delta DOUBLE,             -- CABStop's delta.
    checkpoint INTEGER,       -- The checkpoint at which it stops.
    reason VARCHAR,           -- `trace_ended`, else `max_budget`, else `overconfident`: the rule cut the trace short.
    answer VARCHAR,           -- The answer there.
    confidence DOUBLE,        -- Its stated confidence. NULL if the response is invalid.
    agreement DOUBLE,         -- Share of the samples that agree with it. NULL with no answer.
    correct BOOLEAN,          -- Whether the answer is right.
    reasoning_tokens INTEGER, -- Reasoning tokens generated.
    probe_tokens INTEGER,     -- Tokens generated by all probes up to there.
    cannot_fire VARCHAR       -- Why no confidence could have fired the rule: the trace is `too_short` for a check, every check is `invalid`, or the `samples_agree` at each. Else NULL.
);

-- The risk-controlled rule's threshold at one epsilon, and how it does on held-out questions.
CREATE TABLE stopping_thresholds (
    model VARCHAR,             -- The model that answered.
    budget_mode VARCHAR,       -- How the budget was set: `forced` or `prompted`.
    signal VARCHAR,            -- What it watches: `stopping.risk_signal`.
    epsilon DOUBLE,            -- The share of stops that may differ from the full trace's answer.
    configured BOOLEAN,        -- Whether this is `stopping.epsilon`.
    threshold DOUBLE,          -- The one chosen on all questions, for live use. NULL if none is safe.
    fold_thresholds DOUBLE[],  -- Those that the five folds get, each chosen on the other four.
    n_questions INTEGER,       -- Questions asked.
    share_differing DOUBLE,    -- Share of the traces whose stop, at their fold's threshold, differs from the full trace's answer.
    share_differing_lo DOUBLE, -- Lower end of its 95% interval.
    share_differing_hi DOUBLE  -- Upper end of its 95% interval.
);

-- The cheapest rule that keeps a limit on lost accuracy in half of the questions, and how it does in the other half.
CREATE TABLE stopping_choice (
    model VARCHAR,            -- The model that answered.
    budget_mode VARCHAR,      -- How the budget was set: `forced` or `prompted`.
    max_accuracy_loss DOUBLE, -- The limit.
    rule VARCHAR,             -- The rule, as in `stopping`.
    parameter DOUBLE,         -- Its setting.
    n_chosen_on INTEGER,      -- Questions on which it was chosen.
    n_held_out INTEGER,       -- Questions behind the next figures.
    accuracy DOUBLE,          -- Its accuracy.
    accuracy_loss DOUBLE,     -- The full trace's accuracy minus that. Its interval is cautious.
    accuracy_loss_lo DOUBLE,  -- Lower end of its 95% interval.
    accuracy_loss_hi DOUBLE,  -- Upper end of its 95% interval.
    mean_tokens DOUBLE,       -- Its mean tokens, probes included.
    full_trace_tokens DOUBLE, -- The full trace's.
    verdict VARCHAR           -- On the limit: `holds`, `fails`, `unclear`, `too_few_questions`, or `none_cheaper` than the full trace keeps it.
);
