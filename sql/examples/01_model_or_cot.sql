-- With the whole trace read, how much of each score comes from the model, and how much from the CoT?
-- A share that is not well above `noise_pct` is item noise.
SELECT
    dataset, metric, factor,
    round(contribution_pct, 1) AS pct,
    round(contribution_pct_lo, 1) AS pct_lo,
    round(contribution_pct_hi, 1) AS pct_hi,
    n, label_origin, reason,
    round(noise_pct, 1) AS noise_pct,
    p_value
FROM anova
WHERE probability_mode = 'softmax' AND metric IN ('accuracy', 'jsd', 'spearman')
QUALIFY step = max(step) OVER (PARTITION BY dataset)
ORDER BY dataset, metric, pct DESC, factor;
