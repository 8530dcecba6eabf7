-- Every trace that is not empty has at least as many units as there are steps.
-- Warning: Some traces have fewer units than steps, so some steps repeat the one before. Lower `num_chunks`, or choose a `method` with smaller units.
SELECT
    cot_source, dataset, count(*) FILTER (units BETWEEN 1 AND steps - 1) AS short, count(*) AS traces,
    format('{} of {} traces of {} in {} are too short.', short, traces, cot_source, dataset) AS detail
FROM (SELECT cot_source, dataset, uid, replicate, max(n_units) AS units, max(step) AS steps FROM prefixes GROUP BY ALL)
SEMI JOIN (FROM sources WHERE kind <> 'control') AS sources USING (cot_source)
GROUP BY cot_source, dataset
HAVING short > 0
ORDER BY ALL
