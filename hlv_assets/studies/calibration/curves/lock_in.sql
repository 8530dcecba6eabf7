-- Each trap's part in each lock-in signature: `n` cases, whose values add up to `total`.
-- A response with no answer has no key. It is neither right nor wrong here, and it equals no other answer.
WITH answers AS (
    SELECT
        responses.*,
        answer_key IS NOT NULL AND NOT correct AS wrong,
        dense_rank() OVER (PARTITION BY model, budget_mode ORDER BY budget_size(budget, budget_tokens)) AS rank,
        count(DISTINCT budget_size(budget, budget_tokens)) OVER (PARTITION BY model, budget_mode) AS n_budgets
    FROM responses JOIN questions USING (question_id)
    WHERE NOT is_control
),
moves AS (
    SELECT
        model, budget_mode, question_id, a.budget AS from_budget, b.budget AS to_budget,
        a.wrong AS was_wrong, a.correct AS was_right, b.wrong AS is_wrong, b.correct AS is_right
    FROM answers a JOIN answers b USING (model, budget_mode, question_id, seed)
    WHERE b.rank = a.rank + 1 OR (a.rank = 1 AND b.rank = b.n_budgets AND b.rank > 1)
),
courses AS (
    SELECT
        model, budget_mode, question_id,
        arg_min(budget, rank) AS from_budget,
        arg_max(budget, rank) AS to_budget,
        arg_min(wrong, rank) AS starts_wrong,
        count(answer_key) = count(*) AND count(DISTINCT answer_key) = 1 AS unchanged,
        arg_max_null(confidence, rank) - arg_min_null(confidence, rank) AS growth
    FROM answers
    GROUP BY model, budget_mode, question_id, seed
    HAVING count(*) = max(n_budgets) AND count(*) > 1
),
probes AS (
    SELECT
        model, budget_mode, question_id, seed, checkpoint, reasoning_tokens, answer_key,
        coalesce(answer_key <> lag(answer_key) OVER trace, true) AS is_new
    FROM checkpoints JOIN questions USING (question_id)
    WHERE NOT is_control
    WINDOW trace AS (PARTITION BY model, budget_mode, question_id, seed ORDER BY checkpoint)
),
locks AS (
    SELECT
        model, budget_mode, question_id,
        arg_max_null(answer_key, checkpoint) IS NOT NULL AS answered,
        max(reasoning_tokens) FILTER (is_new) AS lock_in_tokens,
        count(*) FILTER (is_new) = 1 AS from_start
    FROM probes
    GROUP BY model, budget_mode, question_id, seed
    HAVING count(*) > 1
),
cases (model, budget_mode, question_id, signature, from_budget, to_budget, value) AS (
    SELECT model, budget_mode, question_id, 'lock_in_tokens', NULL, NULL,
        CASE WHEN answered THEN lock_in_tokens::DOUBLE END
    FROM locks
    UNION ALL
    SELECT model, budget_mode, question_id, 'locked_from_start', NULL, NULL,
        CASE WHEN answered THEN from_start::DOUBLE END
    FROM locks
    UNION ALL
    SELECT model, budget_mode, question_id, 'wrong_across_budgets', from_budget, to_budget,
        CASE WHEN starts_wrong THEN unchanged::DOUBLE END
    FROM courses
    UNION ALL
    SELECT model, budget_mode, question_id, 'confidence_growth', from_budget, to_budget,
        CASE WHEN starts_wrong AND unchanged THEN growth END
    FROM courses
    UNION ALL
    SELECT model, budget_mode, question_id, 'correction_rate', from_budget, to_budget,
        CASE WHEN was_wrong AND (is_right OR is_wrong) THEN is_right::DOUBLE END
    FROM moves
    UNION ALL
    SELECT model, budget_mode, question_id, 'corruption_rate', from_budget, to_budget,
        CASE WHEN was_right AND (is_right OR is_wrong) THEN is_wrong::DOUBLE END
    FROM moves
    UNION ALL
    SELECT model, budget_mode, question_id, 'wrong_across_seeds', budget, budget,
        CASE WHEN a.wrong THEN avg(coalesce(a.answer_key = b.answer_key, false)::DOUBLE) END
    FROM answers a JOIN answers b USING (model, budget_mode, question_id, budget)
    WHERE a.seed <> b.seed
    GROUP BY model, budget_mode, question_id, budget, a.seed, a.wrong
)
SELECT
    model, budget_mode, signature, from_budget, to_budget, question_id,
    count(value) AS n,
    coalesce(sum(value ORDER BY value), 0) AS total
FROM cases
GROUP BY ALL
ORDER BY ALL;
