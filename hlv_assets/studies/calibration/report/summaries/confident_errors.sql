-- The five most confident wrong answers, each to another question.
SELECT model, budget, question, answer, expected_answer AS expected, confidence
FROM responses
JOIN questions USING (question_id)
WHERE valid AND NOT correct AND model IN $models
QUALIFY row_number() OVER (PARTITION BY question_id ORDER BY confidence DESC, budget_tokens DESC, model, seed) = 1
ORDER BY confidence DESC, budget_tokens DESC, question_id
LIMIT 5
