-- Each model reads each model's chain of thought, or trace
-- `hlv demo` prints that heading, and then these sentences with the study's main figures.
WITH ends AS (
    SELECT dataset, model, accuracy, confidence, if(step = 0, NULL, cot_source) AS after
    FROM step_calibration
    WHERE agreement = 'all'
    QUALIFY step = 0 OR step = max(step) OVER (PARTITION BY dataset, model, cot_source)
),
readers AS (
    SELECT dataset, after, model, avg(accuracy) AS accuracy, avg(confidence) AS confidence FROM ends GROUP BY ALL
),
labels AS (
    SELECT dataset, n, accuracy, (SELECT avg(list_max(label_dist)) FROM items WHERE dataset = y.dataset) AS majority
    FROM yardsticks AS y
    WHERE yardstick = 'mean'
),
sentences AS (
    SELECT dataset, 1 AS place, format(
        '{}, {} items. One answer for all would be right in {:.0f}%. The majority has {:.0f}% of the labels.',
        dataset, n, 100 * accuracy, 100 * majority
    ) AS sentence
    FROM labels
    UNION ALL
    SELECT dataset, if(after IS NULL, 2, 3), format(
        '{}: {}.',
        coalesce('After ' || after || '''s trace', 'With no reasoning'),
        string_agg(
            format('{} is right in {:.0f}% and {:.0f}% sure', model, 100 * accuracy, 100 * confidence),
            '; ' ORDER BY model
        )
    )
    FROM readers
    GROUP BY dataset, after
)
SELECT sentence FROM sentences WHERE sentence IS NOT NULL ORDER BY dataset, place, sentence
