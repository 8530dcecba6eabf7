-- No trace's reasoning was cut off by `max_new_tokens` or by the context.
-- Warning: Some traces were cut off by `max_new_tokens` or by the context. They are read as they are.
SELECT cot_source, dataset, count(*) FILTER (truncated OR finish_reason = 'too_long') AS cut_off, count(*) AS traces
FROM traces
SEMI JOIN (FROM sources WHERE kind = 'model') AS sources USING (cot_source)
GROUP BY ALL
HAVING cut_off > 0
ORDER BY ALL
