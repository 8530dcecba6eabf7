-- Does a model do better with its own CoT than with other sources'? Accuracy after the whole trace.
WITH last_step AS (
    SELECT dataset, model, cot_source, accuracy, n, label_origin
    FROM metrics JOIN sources USING (cot_source)
    WHERE probability_mode = 'softmax' AND kind <> 'control'
    QUALIFY step = max(step) OVER (PARTITION BY dataset, model, cot_source)
)
SELECT
    dataset, model,
    round(avg(accuracy) FILTER (cot_source = model), 3) AS own_cot,
    round(avg(accuracy) FILTER (cot_source <> model), 3) AS others_cot,
    label_origin,
    min(n) AS n
FROM last_step
GROUP BY dataset, model, label_origin
ORDER BY dataset, model;
