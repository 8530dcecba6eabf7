-- Which source's CoT flips the most answers, and does it flip them towards the majority label or away from it?
-- A flip is a reader's top option after the whole trace differing from its top option with no trace.
WITH ends AS (
    SELECT
        dataset, uid, cot_source,
        arg_min_null(top_option, step) <> arg_max_null(top_option, step) AS flipped,
        arg_max_null(accuracy, step) - arg_min_null(accuracy, step) AS gain
    FROM item_metrics
    WHERE probability_mode = 'softmax'
    GROUP BY dataset, uid, model, cot_source, replicate
)
SELECT
    dataset, cot_source,
    count(*) AS n,
    round(avg(flipped::INTEGER), 3) AS share_flipped,
    count(*) FILTER (gain > 0) AS to_majority,
    count(*) FILTER (gain < 0) AS from_majority,
    label_origin
FROM ends JOIN items USING (dataset, uid)
WHERE flipped IS NOT NULL
GROUP BY dataset, cot_source, label_origin
ORDER BY dataset, share_flipped DESC, cot_source;
