-- No reader gives the same letter to nearly every item.
-- Warning: A reader gives one letter to nearly every item, so its scores describe a constant. See `metrics.one_letter`.
SELECT model, cot_source, dataset, commonest_letter AS letter, list(step ORDER BY step) AS steps, max(n) AS n
FROM metrics
WHERE one_letter AND probability_mode = 'softmax'
GROUP BY ALL
ORDER BY ALL
