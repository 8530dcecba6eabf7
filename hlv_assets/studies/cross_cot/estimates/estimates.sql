-- The estimates that need no more than a cell's readings. `steps` has each estimator that is wanted with its steps,
-- or with NULL for all of them.
WITH softmaxed AS (
    SELECT
        dataset, uid, replicate, step, progress,
        if(is_scorable(logits.logits, len(label_dist)), probabilities(logits.logits, 'softmax'), NULL) AS probabilities
    FROM logits JOIN items USING (dataset, uid)
    WHERE label_dist IS NOT NULL
),
readings AS (
    SELECT 'logits' AS estimator, * FROM softmaxed QUALIFY replicate = min(replicate) OVER (PARTITION BY dataset, uid)
    UNION ALL BY NAME SELECT 'over_traces' AS estimator, * FROM softmaxed
    UNION ALL BY NAME
    SELECT 'over_orders' AS estimator, dataset, uid, replicate, step, progress, probabilities, option_order FROM order_logits
),
gathered AS (
    SELECT
        estimator, dataset, uid, step, any_value(progress) AS progress,
        count(probabilities) AS n_valid, count(*) AS n_total,
        list(probabilities ORDER BY replicate, option_order) AS distributions
    FROM readings JOIN steps USING (estimator)
    WHERE chosen IS NULL OR list_contains(chosen, step)
    GROUP BY ALL
)
SELECT
    * EXCLUDE (distributions),
    CASE WHEN n_valid = n_total THEN
        [list_avg([one[place] FOR one IN distributions]) FOR place IN generate_series(1, len(distributions[1]))]
    END AS probabilities,
    'reasoning' AS trace_in
FROM gathered
