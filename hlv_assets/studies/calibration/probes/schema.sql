-- One answer to a question under a budget, with its three confidences.
CREATE TABLE responses (
    model VARCHAR,                 -- The model that answered.
    budget_mode VARCHAR,           -- How the budget was set: `forced` or `prompted`. It is `imported` for responses from a file.
    budget VARCHAR,                -- Name of the budget.
    budget_tokens INTEGER,         -- Reasoning tokens that the budget allows. NULL for an imported budget that has only a name.
    seed BIGINT,                   -- Seed of the sample.
    question_id VARCHAR,           -- Id of the question.
    answer VARCHAR,                -- The answer as the model wrote it.
    confidence DOUBLE,             -- The stated confidence, from 0 to 1. NULL unless `valid`.
    correct BOOLEAN,               -- Whether the answer is right, whatever became of the confidence. False with no answer, and NULL if the comparison timed out.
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
    graded_by VARCHAR,             -- `model` if `correct` is the verdict of `calibration.judge`, `import` if a file gave it, and else `rules`.
    p_true DOUBLE,                 -- The probability of True, against False, when the model is asked about its answer. NULL with no answer, or unless `calibration.signals` lists it.
    found_by VARCHAR,              -- Where the rules found the answer: in a `field`, in a `box`, after a `marker`, as the only one in the `whole` reply, or by a `guess` among several. NULL with no answer.
    unsure BOOLEAN                 -- Whether `correct` is only the rules' best guess, which no judge has settled.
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
    correct BOOLEAN,               -- Whether the answer is right, whatever became of the confidence. False with no answer, and NULL if the comparison timed out.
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
    p_true_mass DOUBLE,            -- The total probability of True and False. Where it is low, `p_true` means little.
    found_by VARCHAR,              -- Where the rules found the answer: in a `field`, in a `box`, after a `marker`, as the only one in the `whole` reply, or by a `guess` among several. NULL with no answer.
    unsure BOOLEAN                 -- Whether `correct` is only the rules' best guess, which no judge has settled.
);
