-- At every budget, nine responses in ten or more are valid.
-- Warning: At some budget, more than one response in ten is invalid. See `responses.invalid_reason`.
SELECT model, budget_mode, budget, count(*) FILTER (valid) AS n_valid, count(*) AS n_total
FROM responses
GROUP BY ALL
HAVING n_valid < 0.9 * n_total
ORDER BY ALL
