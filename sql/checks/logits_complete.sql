-- Every reader has a usable reading of every prefix of every source.
WITH cut AS (SELECT dataset, cot_source, count(*) AS prefixes FROM prefixes GROUP BY ALL),
read AS (SELECT dataset, model, cot_source, count(*) FILTER (status = 'ok') AS readings FROM logits GROUP BY ALL)
SELECT model, cot_source, dataset, prefixes, coalesce(readings, 0) AS usable_readings
FROM (SELECT DISTINCT model FROM models WHERE role = 'reader') AS readers
CROSS JOIN cut
LEFT JOIN read USING (dataset, model, cot_source)
WHERE usable_readings < prefixes
ORDER BY ALL
