-- Every reading in `logits`, as a prediction in each probability mode.
CREATE OR REPLACE TEMP MACRO predicted_readings(protocol_name) AS TABLE
    WITH labels AS (SELECT dataset, uid, label_dist FROM items),
    readings AS (
        SELECT
            dataset, uid, model, cot_source, replicate, step, raw_logits, q, human_top_option, human_ranks,
            if(is_scorable(logits.logits, len(q)), logits.logits, NULL) AS xs
        FROM logits JOIN with_labels(labels) USING (dataset, uid)
    ),
    -- Every mode keeps the order of the logits, so the top option and the ranks are found once.
    ordered AS (
        SELECT
            *, list_min(xs) AS lowest, list_max(xs) AS highest,
            top_option(xs) AS top_option, centred_ranks(xs) AS ranks
        FROM readings
    ),
    weighed AS (
        SELECT
            *,
            rank_correlation(ranks, human_ranks) AS rho,
            linear_masses(xs, lowest, highest) AS linear,
            softmax_masses(xs, highest) AS softmax,
            proportional_masses(xs, lowest, raw_logits) AS proportional
        FROM ordered
    ),
    predictions AS (
        SELECT
            *,
            unnest(['linear', 'softmax', 'proportional']) AS probability_mode,
            unnest([linear, softmax, proportional]) AS masses
        FROM weighed
    )
    FROM with_distributions(predictions, protocol_name);
