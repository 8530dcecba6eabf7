-- Every model source has a trace for every item of each dataset that it was asked about.
SELECT cot_source, dataset, count(*) AS missing_items
FROM items
CROSS JOIN (FROM sources WHERE kind = 'model') AS sources
SEMI JOIN (FROM traces WHERE finish_reason <> 'imported' AND seed IS NOT NULL) AS asked USING (dataset)
ANTI JOIN traces USING (dataset, uid, cot_source)
GROUP BY ALL
ORDER BY ALL
