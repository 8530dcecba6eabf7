-- No prefix was read twice by one model.
-- Error: A model has two readings of one prefix, which would count twice.
SELECT dataset, uid, model, cot_source, replicate, count(*) AS readings
FROM logits
GROUP BY ALL
HAVING readings > max(step) + 1
ORDER BY ALL
