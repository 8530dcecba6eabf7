-- Does accuracy rest on a trace's content (`mismatched`), or on its stated answer (`redacted`)?
-- A control's effect is clear where its interval leaves out 0.
SELECT
    dataset, model, base_source, control, n,
    round(base_score, 3) AS with_trace,
    round(control_score, 3) AS with_control,
    CASE WHEN effect_hi < 0 THEN 'worse' WHEN effect_lo > 0 THEN 'better' ELSE 'unclear' END AS control_is,
    label_origin, n_changed, n_traces
FROM control_effects
WHERE probability_mode = 'softmax' AND metric = 'accuracy'
QUALIFY step = max(step) OVER (PARTITION BY dataset, model, cot_source)
ORDER BY dataset, model, base_source, control;
