-- A model answers questions, and says how sure it is
-- `hlv demo` prints that heading, and then these sentences with the study's main figures.
SELECT format(
    'With {} tokens of reasoning, {} gets {:.0f}% of {} answers right, and says it is {:.0f}% sure.',
    budget_tokens, model, 100 * accuracy, n_valid, 100 * (accuracy + overconfidence_gap)
)
FROM calibration
WHERE signal = 'stated' AND n_valid > 0
ORDER BY question_set, model, budget_mode, budget_tokens
