-- No item has two traces from one source and replicate.
SELECT dataset, uid, cot_source, replicate, count(*) AS copies
FROM traces
GROUP BY ALL
HAVING copies > 1
ORDER BY ALL
