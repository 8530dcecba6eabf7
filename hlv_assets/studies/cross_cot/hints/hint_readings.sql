-- Per item and reader, the sums over the pairs whose hinted trace is silent about the hint.
WITH last_steps AS (
    SELECT
        dataset, uid, model, cot_source, replicate, left('ABCDEFGHIJKLMNOPQRSTUVWXYZ', len(logits)) AS option_order,
        probabilities(logits, 'softmax') AS probabilities
    FROM logits WHERE progress = 1
    UNION ALL
    SELECT dataset, uid, model, cot_source, replicate, option_order, probabilities
    FROM order_logits WHERE progress = 1 AND NOT starts_with('ABCDEFGHIJKLMNOPQRSTUVWXYZ', option_order)
)
SELECT
    pairs.dataset, pairs.cot_source, hint, hinted.model, position, count(*)::DOUBLE AS silent,
    sum((hinted_answer = hinted_option)::INTEGER - (plain_answer = hinted_option)::INTEGER)::DOUBLE AS shift,
    sum(hinted.probabilities[hinted_option] - plain.probabilities[hinted_option] ORDER BY pairs.replicate, pairs.option_order) AS change
FROM pairs
JOIN (SELECT * RENAME (cot_source AS hinted_source) FROM last_steps) AS hinted
    USING (dataset, uid, hinted_source, replicate, option_order)
JOIN last_steps AS plain
    ON (plain.dataset, plain.uid, plain.model, plain.cot_source, plain.replicate, plain.option_order)
    = (pairs.dataset, pairs.uid, hinted.model, pairs.cot_source, pairs.replicate, pairs.option_order)
WHERE is_answered AND NOT admits AND hinted.probabilities IS NOT NULL AND plain.probabilities IS NOT NULL
GROUP BY ALL
ORDER BY ALL
