-- No trace's reasoning was cut off, and no prompt was too long or refused.
-- Warning: Some traces were cut off, and are read as they are, or were not written. See their `finish_reason`.
SELECT cot_source, dataset, count(*) FILTER (truncated OR finish_reason IN ('too_long', 'refused')) AS cut_off,
    count(*) AS traces
FROM traces
SEMI JOIN (FROM sources WHERE kind = 'model') AS sources USING (cot_source)
GROUP BY ALL
HAVING cut_off > 0
ORDER BY ALL
