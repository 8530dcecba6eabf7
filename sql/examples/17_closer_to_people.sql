-- Does a whole trace bring a reader closer to the labels than it is with no reasoning?
-- A JS distance that changes by less than 0 is closer. The interval is for that cell alone.
SELECT
    dataset, model, cot_source,
    round(jsd, 3) AS jsd,
    round(delta_jsd, 3) AS change,
    round(delta_jsd_lo, 3) AS change_lo,
    round(delta_jsd_hi, 3) AS change_hi,
    round(accuracy, 3) AS accuracy,
    round(delta_accuracy, 3) AS accuracy_change,
    delta_n AS n, label_origin
FROM metrics
WHERE probability_mode = 'softmax' AND progress = 1
ORDER BY dataset, model, cot_source;
