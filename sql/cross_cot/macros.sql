-- The definitions of the Cross-CoT metrics. Distributions and logits are lists with one value per option.

CREATE OR REPLACE TEMP MACRO is_scorable(logits, n_options) AS
    coalesce(len(logits) = n_options AND list_count(logits) = n_options AND isfinite(list_sum(logits)), false);

-- Macros repeat their arguments, and a lambda computes what it holds once per option. The functions below
-- therefore take columns, and totals and extremes come from the query's previous stage.
CREATE OR REPLACE TEMP MACRO shares(masses, total) AS list_transform(masses, lambda mass: mass / total);

-- What each probability mode divides by its sum.
CREATE OR REPLACE TEMP MACRO softmax_masses(logits, highest) AS list_transform(logits, lambda x: exp(x - highest));

CREATE OR REPLACE TEMP MACRO linear_masses(logits, lowest, highest) AS
    list_transform(logits, lambda x: if(lowest = highest, 1, x - lowest));

CREATE OR REPLACE TEMP MACRO proportional_masses(logits, lowest, raw) AS if(raw AND lowest > 0, logits, NULL);

-- The first wins a tie.
CREATE OR REPLACE TEMP MACRO top_option(xs) AS list_position(xs, list_max(xs));

-- Smaller values minus larger ones: twice the average rank, less its mean.
CREATE OR REPLACE TEMP MACRO centred_ranks(xs) AS list_transform(
    xs, lambda x: (len(list_filter(xs, lambda y: y < x)) - len(list_filter(xs, lambda y: y > x)))::DOUBLE
);

CREATE OR REPLACE TEMP MACRO rank_correlation(a, b) AS
    coalesce(list_dot_product(a, b) / nullif(sqrt(list_dot_product(a, a) * list_dot_product(b, b)), 0), 0);

-- Halving x + y instead of doubling x would turn the smallest doubles into a division by 0.
CREATE OR REPLACE TEMP MACRO js_term(x, y) AS CASE WHEN x > 0 THEN x * ln(2 * x / (x + y)) ELSE 0 END;

CREATE OR REPLACE TEMP MACRO entropy_bits(p) AS
    list_sum(list_transform(p, lambda x: CASE WHEN x > 0 THEN -x * log2(x) ELSE 0 END));

-- The rows of a table with `label_dist`, and what the metrics need to know of it.
CREATE OR REPLACE TEMP MACRO with_labels(labelled) AS TABLE
    SELECT
        * EXCLUDE (label_total),
        shares(label_dist, label_total) AS q,
        top_option(label_dist) AS human_top_option,
        centred_ranks(label_dist) AS human_ranks
    FROM (SELECT *, list_sum(label_dist) AS label_total FROM query_table(labelled));

-- The rows of a table, and their five metrics. It needs the columns that `with_labels` adds, and a prediction:
-- `masses` (NULL if there is none), their `top_option`, and `rho`, their rank correlation with the labels.
CREATE OR REPLACE TEMP MACRO with_scores(predictions, protocol) AS TABLE
    WITH totalled AS (SELECT *, list_sum(masses) AS total FROM query_table(predictions)),
    normalised AS (SELECT *, shares(masses, total) AS p FROM totalled),
    compared AS (
        SELECT
            *,
            if(p IS NULL, NULL, (top_option = human_top_option)::DOUBLE) AS accuracy,
            list_sum(list_transform(p, lambda x, i: js_term(x, q[i]) + js_term(q[i], x))) / 2 AS divergence,
            list_sum(list_transform(p, lambda x, i: abs(x - q[i]))) / 2 AS tvd
        FROM normalised
    )
    SELECT
        *,
        -- Rounding can leave the divergence of near-equal distributions just under 0.
        if(divergence < 0, 0, divergence) AS js_divergence,
        sqrt(js_divergence / ln(2)) AS jsd,
        CASE WHEN p IS NULL OR (protocol = 'cot-hlv' AND len(p) = 2) THEN accuracy ELSE rho END AS spearman
    FROM compared;
