-- One row per response and confidence signal. `confidence` and `bin` are NULL where the signal is invalid,
-- and where the answer could not be compared with its key.
WITH signals AS (
    SELECT *, 'stated' AS signal, CASE WHEN valid THEN confidence END AS score FROM responses
    UNION ALL SELECT *, 'token', token_confidence FROM responses WHERE budget_mode IS DISTINCT FROM 'imported'
    UNION ALL SELECT *, 'consistency', consistency_confidence FROM responses WHERE budget_mode IS DISTINCT FROM 'imported'
    UNION ALL SELECT *, 'p_true', p_true FROM responses QUALIFY count(p_true) OVER (PARTITION BY model, budget_mode) > 0
)
SELECT
    model, budget_mode, budget, budget_tokens, signal, seed, question_id, is_control,
    coalesce(signals.correct, false) AS correct,
    coalesce(unsure, false) AS unsure,
    if(signals.correct IS NULL, NULL, score)::DOUBLE AS confidence,
    confidence_bin(if(signals.correct IS NULL, NULL, score), $n_bins)::DOUBLE AS bin,
    reasoning_tokens::DOUBLE AS reasoning_tokens,
    reached_budget::INTEGER::DOUBLE AS reached_budget
FROM signals JOIN questions USING (question_id)
ORDER BY model, budget_mode, budget_size(budget, budget_tokens), budget, signal, seed, question_id;
