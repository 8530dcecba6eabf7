-- Which items split the humans but not the models? Under 60% of the labels agree,
-- yet every model takes the same option after every source's whole trace.
WITH last_readings AS (
    SELECT dataset, uid, arg_max_null(top_option, step) AS choice
    FROM item_metrics JOIN sources USING (cot_source)
    WHERE probability_mode = 'softmax' AND kind <> 'control'
    GROUP BY dataset, uid, model, cot_source, replicate
),
united AS (
    SELECT dataset, uid, min(choice) AS choice, count(choice) AS n_readings
    FROM last_readings
    GROUP BY dataset, uid
    HAVING count(choice) > 1 AND min(choice) = max(choice)
)
SELECT
    dataset, uid,
    options[choice] AS models_choose,
    label_dist[choice] AS its_label_share,
    list_max(label_dist) AS majority_share,
    n_readings, label_origin
FROM united JOIN items USING (dataset, uid)
WHERE list_max(label_dist) < 0.6
ORDER BY majority_share, dataset, uid
LIMIT 20;
