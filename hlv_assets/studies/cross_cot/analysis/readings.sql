-- Every reading in `logits`, as a prediction in each of some probability modes.
-- `folds`, `fitted` and `pulls` come from the fit of the temperatures.
CREATE OR REPLACE TEMP MACRO predicted_readings(protocol_name, modes) AS TABLE
    WITH labels AS (SELECT dataset, uid, label_dist, scale_order FROM items WHERE label_dist IS NOT NULL),
    readings AS (
        SELECT
            dataset, uid, model, cot_source, replicate, step, progress, raw_logits,
            q, scale_order, human_top_option, human_ranks, human_order, human_entropy,
            if(is_scorable(logits.logits, len(q)), logits.logits, NULL) AS xs,
            fold_temperatures[fold + 1] AS temperature, pull, has_zeros
        FROM logits
        JOIN with_labels(labels) USING (dataset, uid)
        LEFT JOIN folds USING (dataset, model, cot_source, uid)
        LEFT JOIN fitted USING (cell, step)
        LEFT JOIN pulls USING (cell, step, item, replicate)
    ),
    -- Every mode keeps the order of the logits, so the top option and the ranks are found once.
    ordered AS (
        SELECT
            *, list_min(xs) AS lowest, list_max(xs) AS highest, smoothed(xs, has_zeros) AS smooth,
            top_option(xs) AS top_option, centred_ranks(xs) AS ranks
        FROM readings
    ),
    weighed AS (
        SELECT
            *,
            rank_correlation(ranks, human_ranks) AS rho,
            (list_grade_up(xs) = human_order)::DOUBLE AS same_order,
            if(coalesce(has_zeros, has_zero(xs)), NULL, linear_masses(xs, lowest, highest)) AS linear,
            softmax_masses(xs, highest) AS softmax,
            proportional_masses(xs, lowest, raw_logits) AS proportional,
            tempered_masses(smooth, if(has_zeros, 0, highest), temperature) AS tempered
        FROM ordered
    ),
    in_every_mode AS (
        SELECT
            *,
            unnest(['linear', 'softmax', 'proportional', 'tempered']) AS probability_mode,
            unnest([linear, softmax, proportional, tempered]) AS masses
        FROM weighed
    ),
    predictions AS (FROM in_every_mode WHERE list_contains(modes, probability_mode))
    FROM with_distributions(predictions, protocol_name);

-- The tempered readings of a cell's first items, at its fitted temperatures times each of some factors.
CREATE OR REPLACE TEMP MACRO nudged_readings(protocol_name, n_items, factors) AS TABLE
    WITH chosen AS (
        SELECT
            cell, step, item, replicate, temperature, smoothed(logits.logits, has_zeros) AS xs, label_dist, scale_order
        FROM logits
        JOIN folds USING (dataset, model, cot_source, uid)
        JOIN items USING (dataset, uid)
        JOIN fitted USING (cell, step)
        WHERE item <= n_items AND is_scorable(logits.logits, len(label_dist))
    ),
    -- No temperature changes the order of the options, so any value will do for what depends on that alone.
    predictions AS (
        SELECT
            *, tempered_masses(xs, list_max(xs), temperature * factor) AS masses,
            1 AS top_option, 0::DOUBLE AS rho, 0::DOUBLE AS same_order
        FROM with_labels(chosen), unnest(factors) AS nudges(factor)
    )
    FROM with_distributions(predictions, protocol_name);
