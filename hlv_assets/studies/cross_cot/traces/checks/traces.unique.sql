-- No item has two traces from one source and replicate.
-- Error: An item has two traces from one source and replicate, which would count twice.
SELECT dataset, uid, cot_source, replicate, count(*) AS copies
FROM traces
GROUP BY ALL
HAVING copies > 1
ORDER BY ALL
