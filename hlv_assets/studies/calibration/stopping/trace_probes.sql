-- The probes of the traces that have one at each of $checkpoints, trace by trace.
SELECT
    model, budget_mode, question_id, seed, checkpoint, is_control,
    answer, answer_key, coalesce(correct, false) AS correct, confidence,
    token_confidence, consistency_confidence, trace_ended, n_agree,
    answer_probability, entropy, p_true,
    confidence_bin(confidence, $n_bins)::DOUBLE AS bin,
    reasoning_tokens, answer_tokens, confidence_tokens, sample_tokens
FROM checkpoints JOIN questions USING (question_id)
WHERE list_contains($checkpoints, checkpoint)
QUALIFY count(*) OVER (PARTITION BY model, budget_mode, question_id, seed) = len($checkpoints)
ORDER BY model, budget_mode, question_id, seed, checkpoint;
