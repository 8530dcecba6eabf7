-- After the whole trace, is a cell closer to the label distribution than a uniform guess is?
-- `share_of_way` is 0 at the uniform guess and 1 at the human ceiling. It is NULL without label counts.
WITH marks AS (
    SELECT
        dataset,
        min(jsd) FILTER (yardstick = 'uniform') AS uniform,
        min(jsd) FILTER (yardstick = 'human') AS human
    FROM yardsticks
    GROUP BY dataset
)
SELECT
    dataset, model, cot_source,
    round(jsd, 3) AS cell_jsd,
    round(uniform, 3) AS uniform_jsd,
    round(human, 3) AS human_jsd,
    round((uniform - jsd) / nullif(uniform - human, 0), 2) AS share_of_way,
    label_origin
FROM metrics JOIN marks USING (dataset)
WHERE probability_mode = 'softmax'
QUALIFY step = max(step) OVER (PARTITION BY dataset, model, cot_source)
ORDER BY dataset, jsd, model, cot_source;
