SELECT model, budget_mode AS mode, verdict, reason
FROM drift
WHERE signal = 'stated' AND model IN $models
ORDER BY ALL
