-- Every model source has a trace for every item of the listed datasets.
-- Warning: A source lacks traces for some or all items. `hlv status` says why.
SELECT cot_source, dataset, count(*) AS missing_items
FROM planned_traces
JOIN items USING (dataset)
ANTI JOIN traces USING (dataset, uid, cot_source)
GROUP BY ALL
ORDER BY ALL
