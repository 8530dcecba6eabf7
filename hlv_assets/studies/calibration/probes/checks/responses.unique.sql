-- No question was answered twice under one budget and seed.
-- Error: A question has two responses under one budget and seed, which would count twice.
SELECT model, budget_mode, budget, seed, question_id, count(*) AS copies
FROM responses
GROUP BY ALL
HAVING copies > 1
ORDER BY ALL
