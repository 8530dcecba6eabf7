-- Each cell after the whole trace, beside its reader's step 0.
WITH softmax AS (
    SELECT dataset, model, cot_source, step, jsd AS softmax_jsd FROM metrics WHERE probability_mode = 'softmax'
)
SELECT
    dataset, model, cot_source, arg_max(n, step) AS n,
    format('{:.3f} -> {:.3f}', arg_min(accuracy, step), arg_max(accuracy, step)) AS accuracy,
    format('{:.3f} -> {:.3f}', arg_min(jsd, step), arg_max(jsd, step)) AS jsd,
    format('{:.3f} -> {:.3f}', arg_min(spearman, step), arg_max(spearman, step)) AS spearman,
    format('{:.3f} -> {:.3f}', arg_min(softmax_jsd, step), arg_max(softmax_jsd, step)) AS "softmax jsd",
    if(arg_max(one_letter, step), 'one letter: ' || arg_max(commonest_letter, step), '') AS note
FROM metrics JOIN softmax USING (dataset, model, cot_source, step)
WHERE probability_mode = $mode
GROUP BY dataset, model, cot_source
ORDER BY ALL
