-- Each factor's share after the whole trace, with its interval, the share that noise would give, and its test.
WITH shares AS (
    SELECT
        *,
        format('{:.1f} [{:.0f}, {:.0f}]', contribution_pct, contribution_pct_lo, contribution_pct_hi)
            || format(', noise {:.0f}', noise_pct) || coalesce(format(', p {:.2g}', p_value), '') AS with_interval,
        coalesce(with_interval, format('{:.1f}', contribution_pct)) AS share
    FROM anova
    WHERE probability_mode = $mode AND metric IN ('accuracy', 'jsd', 'spearman')
    QUALIFY step = max(step) OVER (PARTITION BY dataset)
)
SELECT
    dataset, metric, n,
    any_value(share) FILTER (factor = 'model') AS "model %",
    any_value(share) FILTER (factor = 'cot_source') AS "cot_source %",
    any_value(share) FILTER (factor = 'residual') AS "residual %",
    concat_ws(
        '; ', any_value(reason), if(bool_or(unbalanced), 'unbalanced grid', NULL),
        if(max(n_cells_one_letter) > 0, format('one letter in {} of {} cells', max(n_cells_one_letter), max(n_cells)), NULL)
    ) AS note
FROM shares
GROUP BY dataset, metric, n
ORDER BY ALL
