-- Each cell after the whole trace, beside its reader's step 0.
SELECT
    dataset, model, cot_source, n,
    format('{:.3f} -> {:.3f}', arg_min(accuracy, step), arg_max(accuracy, step)) AS accuracy,
    format('{:.3f} -> {:.3f}', arg_min(jsd, step), arg_max(jsd, step)) AS jsd,
    format('{:.3f} -> {:.3f}', arg_min(spearman, step), arg_max(spearman, step)) AS spearman
FROM (SELECT * REPLACE (arg_max(n, step) OVER (PARTITION BY dataset, model, cot_source) AS n)
      FROM metrics WHERE probability_mode = $mode) AS steps
GROUP BY dataset, model, cot_source, n
ORDER BY ALL
