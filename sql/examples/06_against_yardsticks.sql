-- After the whole trace, is a cell closer to the label distribution than guessing the dataset's mean is?
-- `share_of_way` is 0 at that guess and 1 at the noise floor. It is NULL without label counts.
WITH marks AS (
    SELECT
        dataset,
        min(jsd) FILTER (yardstick = 'uniform') AS uniform,
        min(jsd) FILTER (yardstick = 'mean') AS mean,
        min(jsd) FILTER (yardstick = 'human') AS human,
        min(jsd) FILTER (yardstick = 'noise_floor') AS noise_floor
    FROM yardsticks
    GROUP BY dataset
)
SELECT
    dataset, model, cot_source,
    round(jsd, 3) AS cell_jsd,
    round(uniform, 3) AS uniform_jsd,
    round(human, 3) AS human_jsd,
    round(CASE WHEN mean > noise_floor THEN (mean - jsd) / (mean - noise_floor) END, 2) AS share_of_way,
    label_origin,
    round(mean, 3) AS mean_jsd,
    round(noise_floor, 3) AS floor_jsd,
    n
FROM metrics JOIN marks USING (dataset)
WHERE probability_mode = 'softmax'
QUALIFY step = max(step) OVER (PARTITION BY dataset, model, cot_source)
ORDER BY dataset, jsd, model, cot_source;
