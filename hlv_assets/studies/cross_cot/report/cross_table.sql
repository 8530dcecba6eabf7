-- Each cell after the whole trace, beside its reader's step 0.
SELECT
    model AS reader, cot_source AS source, arg_max(n, step) AS items,
    format('{:.2f} -> {:.2f}', arg_min(accuracy, step), arg_max(accuracy, step)) AS accuracy,
    format('{:.2f} -> {:.2f}', arg_min(jsd, step), arg_max(jsd, step)) AS "JS distance",
    format('{:.2f} -> {:.2f}', arg_min(spearman, step), arg_max(spearman, step)) AS "Spearman",
    if(arg_max(one_letter, step), 'nearly always ' || arg_max(commonest_letter, step), '') AS note
FROM metrics
WHERE probability_mode = 'softmax'
GROUP BY dataset, model, cot_source
ORDER BY dataset, model, cot_source
