-- Every reader has a usable reading of every prefix of every source.
-- Warning: A reader lacks usable readings of some or all of a source's prefixes. `hlv status` says why.
WITH cut AS (
    SELECT cot_source, count(*) AS n_prefixes
    FROM prefixes SEMI JOIN (FROM items WHERE prompt IS NOT NULL) AS asked USING (dataset, uid)
    GROUP BY ALL
),
read AS (SELECT model, cot_source, count(*) FILTER (status = 'ok') AS n_readings FROM logits GROUP BY ALL)
SELECT model, cot_source, coalesce(n_prefixes, 0) AS prefixes, coalesce(n_readings, 0) AS usable_readings
FROM planned_cells
LEFT JOIN cut USING (cot_source)
LEFT JOIN read USING (model, cot_source)
WHERE usable_readings = 0 OR (usable_readings < prefixes AND model IN (SELECT model FROM models WHERE role = 'reader'))
ORDER BY ALL
