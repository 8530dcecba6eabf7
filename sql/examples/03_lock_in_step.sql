-- Where does a model lock in? The mean step from which its top option stays, and the first step
-- by which it has settled on nine items in ten.
SELECT
    dataset, model, cot_source,
    round(min(lock_in_step), 2) AS mean_step,
    min(step) FILTER (share_locked_in >= 0.9) AS step_90_pct,
    min(n) AS n,
    label_origin
FROM step_calibration
WHERE agreement = 'all'
GROUP BY dataset, model, cot_source, label_origin
ORDER BY dataset, mean_step, model, cot_source;
