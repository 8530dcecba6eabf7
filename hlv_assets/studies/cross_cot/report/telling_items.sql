-- The items that were read, the most telling first. Five reasons each rank a dataset's items. The reasons take turns,
-- and so do the datasets. Ties follow a hash, which no row order or library version changes.
WITH ends AS (
    SELECT
        dataset, uid, model, cot_source, replicate,
        arg_max_null(list_max(probabilities), step) AS confidence,
        any_value(top_option) FILTER (progress = 1) <> any_value(top_option) FILTER (step = 0) AS flipped,
        any_value(jsd) FILTER (progress = 1) - any_value(jsd) FILTER (step = 0) AS change
    FROM item_metrics
    WHERE probability_mode = 'softmax' AND (step = 0 OR progress = 1)
        AND cot_source NOT IN (SELECT cot_source FROM sources WHERE kind = 'control')
    GROUP BY dataset, uid, model, cot_source, replicate
),

summed AS (
    SELECT
        dataset, uid,
        list((model, cot_source, round(confidence, 3), flipped::INTEGER, round(change, 3), replicate) ORDER BY model, cot_source, replicate) AS cells,
        round(avg(confidence), 9) AS confidence, avg(flipped::INTEGER) AS flips, round(avg(change), 9) AS change
    FROM ends GROUP BY dataset, uid
),

read AS (
    SELECT *, list_max(label_dist) AS majority, md5(concat($seed, ':', uid)) AS lot
    FROM items JOIN summed USING (dataset, uid)
),

ranked AS (
    SELECT dataset, uid, reason, place, row_number() OVER (PARTITION BY dataset, reason ORDER BY score DESC, lot) AS turn
    FROM read, LATERAL (VALUES
        (1, 'sure where the labels are split', if(majority < 0.6, confidence - majority, 0)),
        (2, 'reasoning flips the answer', flips),
        (3, 'reasoning helps', -change),
        (4, 'reasoning hurts', change),
        (5, 'drawn at random', 1)
    ) AS reasons (place, reason, score)
    WHERE score > 0
),

chosen AS (
    FROM ranked QUALIFY row_number() OVER (PARTITION BY dataset, uid ORDER BY turn, place) = 1
)

SELECT dataset, uid, prompt, options, list_transform(label_dist, lambda p: round(p, 4)) AS label_dist, reason, cells
FROM read JOIN chosen USING (dataset, uid)
ORDER BY row_number() OVER (PARTITION BY dataset ORDER BY turn, place), dataset
