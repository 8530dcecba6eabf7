-- Each factor's share after the whole trace, with its interval.
WITH shares AS (
    SELECT *, format('{:.1f} [{:.0f}, {:.0f}]', contribution_pct, contribution_pct_lo, contribution_pct_hi) AS share
    FROM anova
    WHERE probability_mode = $mode AND metric IN ('accuracy', 'jsd', 'spearman')
    QUALIFY step = max(step) OVER (PARTITION BY dataset)
)
SELECT
    dataset, metric,
    any_value(share) FILTER (factor = 'model') AS "model %",
    any_value(share) FILTER (factor = 'cot_source') AS "cot_source %",
    any_value(share) FILTER (factor = 'residual') AS "residual %",
    coalesce(any_value(reason), if(bool_or(unbalanced), 'unbalanced grid', '')) AS note
FROM shares
GROUP BY dataset, metric
ORDER BY ALL
