-- What is the cheapest rule that loses little accuracy, and in how many traces could CABStop never have fired?
SELECT
    question_set, model, rule, parameter,
    round(1 - mean_tokens / full_trace_tokens, 2) AS tokens_saved,
    round(accuracy_loss, 3) AS accuracy_loss,
    verdict, n_held_out, cabstop_cannot_fire, agreed_and_wrong, n_traces
FROM stopping_choice
JOIN (
    SELECT
        question_set, model, count(*) AS n_traces, count(cannot_fire) AS cabstop_cannot_fire,
        count(*) FILTER (cannot_fire = 'samples_agree' AND NOT correct) AS agreed_and_wrong
    FROM stopping_decisions JOIN questions USING (question_id)
    WHERE NOT is_control
    GROUP BY ALL
) AS decisions USING (question_set, model)
ORDER BY question_set, model;
