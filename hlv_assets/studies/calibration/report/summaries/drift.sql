SELECT model, budget_mode AS mode, verdict, reason
FROM judged_drift
WHERE model::VARCHAR IN $models
ORDER BY ALL
