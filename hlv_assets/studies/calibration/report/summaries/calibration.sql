-- The calibration curve of the stated confidence.
SELECT
    model, budget_mode AS mode, budget, budget_tokens AS tokens,
    printf('%.3f', ece) || coalesce(printf(' ± %.3f', ece_std), '') AS ece,
    printf('%.3f', ece_floor) AS floor,
    printf('%+.3f', overconfidence_gap) AS gap,
    printf('%.3f', accuracy) AS accuracy,
    format('{} of {}', n_valid, n_total) AS "valid",
    format('{} of {}', round(share_reaching_budget * n_total)::INTEGER, n_total) AS "used up"
FROM calibration
WHERE signal = 'stated' AND model IN $models
ORDER BY model, budget_mode, budget_tokens
