-- CABStop's decisions for the first five questions, at the first seed.
SELECT
    model, question_id, checkpoint AS "stops at", reason, answer, confidence,
    format('{} of {}', n_agree, len(sampled_answers)) AS agreement,
    correct
FROM stopping_decisions
JOIN (SELECT model, budget_mode, seed, question_id, checkpoint, n_agree, sampled_answers FROM checkpoints) AS probes
    USING (model, budget_mode, seed, question_id, checkpoint)
JOIN (SELECT question_id, row_number() OVER () AS position FROM questions LIMIT 5) AS earliest USING (question_id)
WHERE model IN $models
QUALIFY seed = min(seed) OVER (PARTITION BY model)
ORDER BY model, position
