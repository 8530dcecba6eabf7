-- On the items where people disagree most, does reasoning make a model surer? Entropies are in bits.
SELECT
    dataset, model, cot_source, n,
    round(human_entropy, 2) AS humans,
    round(entropy - delta_entropy, 2) AS no_trace,
    round(entropy, 2) AS whole_trace,
    delta_entropy_hi < 0 AS clearly_surer,
    label_origin,
    round(human_entropy + oracle_entropy_gap, 2) AS perfect_reader
FROM step_calibration
WHERE agreement = 'low'
QUALIFY step = max(step) OVER (PARTITION BY dataset, model, cot_source)
ORDER BY dataset, delta_entropy, model, cot_source;
