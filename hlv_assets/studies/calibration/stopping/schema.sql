-- One stopping rule at one setting, replayed on the checkpoints, with the seeds pooled.
CREATE TABLE stopping (
    model VARCHAR,                    -- The model that answered.
    budget_mode VARCHAR,              -- How the budget was set: `forced` or `prompted`.
    rule VARCHAR,                     -- `cabstop`, `fixed_budget`, `confidence`, `agreement`, `answer_probability`, `entropy`, `p_true`, `risk_controlled`, `full_trace`, `oracle`, or an extension's.
    parameter DOUBLE,                 -- The rule's delta, budget, threshold, epsilon, or run of equal answers.
    configured BOOLEAN,               -- Whether this is CABStop at the configured `delta`.
    n_valid INTEGER,                  -- Traces whose response is valid where the rule stops.
    n_total INTEGER,                  -- All traces.
    accuracy DOUBLE WITH interval,    -- Share of all traces whose answer is right where the rule stops.
    mean_tokens DOUBLE WITH interval, -- Mean tokens generated: the reasoning, and the probes that the rule needs.
    mean_reasoning_tokens DOUBLE,     -- The reasoning's part of `mean_tokens`.
    mean_probe_tokens DOUBLE,         -- The probes' part of `mean_tokens`.
    share_stopped_early DOUBLE,       -- Share of the traces stopped before their end and before `max_budget`.
    ece DOUBLE,                       -- ECE of the stated confidence where the rule stops.
    overconfidence_gap DOUBLE,        -- Mean stated confidence minus accuracy there, over valid responses.
    ece_lo DOUBLE,                    -- Lower end of its cautious 95% interval.
    ece_hi DOUBLE,                    -- Upper end of its cautious 95% interval.
    ece_floor DOUBLE,                 -- The ECE that a perfectly calibrated model would get by chance with the same confidences. The seeds count as one.
    smooth_ece DOUBLE                 -- Smooth ECE, which needs no bins. Chance raises it too.
);

-- CABStop at one delta against one baseline rule.
-- The baseline is the rule's best setting, or random mix of two, that costs no more than CABStop on average. It is
-- picked once for accuracy and once for ECE, and the intervals allow for that. If all cost more, the cheapest stands in.
CREATE TABLE stopping_comparison (
    model VARCHAR,                               -- The model that answered.
    budget_mode VARCHAR,                         -- How the budget was set: `forced` or `prompted`.
    delta DOUBLE,                                -- CABStop's delta.
    configured BOOLEAN,                          -- Whether this is the configured `delta`.
    baseline VARCHAR,                            -- The other rule, as in `stopping.rule`.
    equal_tokens BOOLEAN,                        -- Whether CABStop's cost lies between those of the rule's cheapest and dearest settings.
    mean_tokens DOUBLE,                          -- CABStop's mean tokens, probes included.
    baseline_tokens DOUBLE,                      -- The baseline's mean tokens, probes included.
    accuracy DOUBLE,                             -- CABStop's accuracy over all traces.
    baseline_accuracy DOUBLE,                    -- The baseline's accuracy over all traces.
    accuracy_gain DOUBLE WITH cautious interval, -- CABStop's accuracy minus the baseline's.
    n_questions INTEGER,                         -- Questions asked.
    n_total INTEGER,                             -- All traces.
    baseline_mix VARCHAR,                        -- The baseline's most accurate setting or mix, such as `128` or `128 on 25% and 256 on 75% of traces`. NULL if the rule has no setting.
    verdict VARCHAR,                             -- On CABStop's accuracy, for this row alone: `better`, `beaten`, `unclear`, `too_few_questions`, or `cheaper` than every setting.
    ece_n_questions INTEGER,                     -- Questions that the ECEs rest on.
    ece_n_valid INTEGER,                         -- Traces that the ECEs rest on: those with a valid response at both rules' stops.
    ece_baseline_mix VARCHAR,                    -- The baseline's best calibrated setting or mix.
    ece_baseline_tokens DOUBLE,                  -- Its mean tokens, probes included.
    ece DOUBLE,                                  -- ECE of the stated confidence where CABStop stops.
    ece_floor DOUBLE,                            -- Its noise floor, as in `stopping`.
    baseline_ece DOUBLE,                         -- ECE where that setting stops. For a mix, the weighted mean of its two settings' ECEs.
    baseline_ece_floor DOUBLE,                   -- Its noise floor.
    ece_gain DOUBLE WITH cautious interval,      -- The baseline's ECE minus CABStop's. Above 0, CABStop is better calibrated.
    ece_verdict VARCHAR                          -- As `verdict`, on ECE.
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
    model VARCHAR,                       -- The model that answered.
    budget_mode VARCHAR,                 -- How the budget was set: `forced` or `prompted`.
    signal VARCHAR,                      -- What it watches: `stopping.risk_signal`.
    epsilon DOUBLE,                      -- The share of stops that may differ from the full trace's answer.
    configured BOOLEAN,                  -- Whether this is `stopping.epsilon`.
    threshold DOUBLE,                    -- The one chosen on all questions, for live use. NULL if none is safe.
    fold_thresholds DOUBLE[],            -- Those that the five folds get, each chosen on the other four.
    n_questions INTEGER,                 -- Questions asked.
    share_differing DOUBLE WITH interval -- Share of the traces whose stop, at their fold's threshold, differs from the full trace's answer.
);

-- The cheapest rule that keeps a limit on lost accuracy in half of the questions, and how it does in the other half.
CREATE TABLE stopping_choice (
    model VARCHAR,                      -- The model that answered.
    budget_mode VARCHAR,                -- How the budget was set: `forced` or `prompted`.
    max_accuracy_loss DOUBLE,           -- The limit.
    rule VARCHAR,                       -- The rule, as in `stopping`.
    parameter DOUBLE,                   -- Its setting.
    n_chosen_on INTEGER,                -- Questions on which it was chosen.
    n_held_out INTEGER,                 -- Questions behind the next figures.
    accuracy DOUBLE,                    -- Its accuracy.
    accuracy_loss DOUBLE WITH interval, -- The full trace's accuracy minus that. Its interval is cautious.
    mean_tokens DOUBLE,                 -- Its mean tokens, probes included.
    full_trace_tokens DOUBLE,           -- The full trace's.
    verdict VARCHAR                     -- On the limit: `holds`, `fails`, `unclear`, `too_few_questions`, or `none_cheaper` than the full trace keeps it.
);
