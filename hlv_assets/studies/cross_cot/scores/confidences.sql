-- The softmax confidence, top option and entropy of every reading in `logits`. NULL where it cannot be scored.
WITH readings AS (
    SELECT
        position, replicate, step, top_option(label_dist) AS human_top_option,
        if(is_scorable(logits.logits, len(label_dist)), logits.logits, NULL) AS xs
    FROM logits JOIN item_positions USING (dataset, uid)
),
bounded AS (SELECT *, list_max(xs) AS highest, top_option(xs) AS top_option FROM readings),
weighed AS (SELECT *, softmax_masses(xs, highest) AS masses FROM bounded),
totalled AS (SELECT *, list_sum(masses) AS total FROM weighed),
normalised AS (SELECT *, shares(masses, total) AS p FROM totalled)
SELECT
    position, replicate, step, top_option,
    (top_option = human_top_option)::DOUBLE AS accuracy,
    p[top_option] AS confidence,
    entropy_bits(p) AS entropy,
    confidence_bin(confidence, $n_bins) AS bin
FROM normalised
