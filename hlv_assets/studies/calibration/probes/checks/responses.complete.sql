-- Every model has a response to every question, at each seed and budget.
-- Warning: A model lacks some or all of its responses. `hlv status` says why.
SELECT model, budget_mode, planned, coalesce(responses, 0) AS found
FROM planned_responses
LEFT JOIN (SELECT model, budget_mode, count(*) AS responses FROM responses GROUP BY ALL) USING (model, budget_mode)
WHERE found < planned
ORDER BY ALL
