-- All imported logits that have an `InputQ` were read under the project's prompt.
-- Warning: Cells under different prompts share no ANOVA. Use one prompt, or `hlv import --undo`.
SELECT model, cot_source, dataset, count(DISTINCT uid) AS n_items, bool_or(status = 'other_options') AS other_options
FROM logits
WHERE other_prompt OR status = 'other_options'
GROUP BY ALL
ORDER BY ALL
