-- Does CABStop beat the simpler stopping rules when they may spend as many tokens, probes included?
SELECT
    model, budget_mode, baseline,
    round(mean_tokens) AS cabstop_tokens,
    round(baseline_tokens) AS baseline_tokens,
    round(accuracy_gain, 3) AS accuracy_gain,
    CASE
        WHEN NOT equal_tokens THEN 'costs differ'
        WHEN accuracy_gain_lo > 0 THEN 'better'
        WHEN accuracy_gain_hi < 0 THEN 'worse'
        ELSE 'unclear'
    END AS cabstop_is
FROM stopping_comparison
WHERE configured
ORDER BY model, budget_mode, baseline;
