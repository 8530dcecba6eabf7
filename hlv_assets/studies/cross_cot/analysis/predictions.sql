-- The rows of a table with `label_dist`, and what the metrics need to know of it.
CREATE OR REPLACE TEMP MACRO with_labels(labelled) AS TABLE
    SELECT
        * EXCLUDE (label_total),
        shares(label_dist, label_total) AS q,
        top_option(label_dist) AS human_top_option,
        centred_ranks(label_dist) AS human_ranks,
        list_grade_up(label_dist) AS human_order,
        entropy_bits(q) AS human_entropy
    FROM (SELECT *, list_sum(label_dist) AS label_total FROM query_table(labelled));

-- The rows of a table, with `p`, `divergence` and `protocol`: all that a metric's SQL may use. The table needs the
-- columns that `with_labels` adds, and a prediction: `masses` (NULL if there is none), their `top_option`, `rho`, their
-- rank correlation with the labels, and `same_order`, which is 1 if they put all options in the labels' order.
CREATE OR REPLACE TEMP MACRO with_distributions(predictions, protocol_name) AS TABLE
    WITH totalled AS (SELECT *, list_sum(masses) AS total FROM query_table(predictions)),
    normalised AS (SELECT *, shares(masses, total) AS p FROM totalled)
    SELECT *, js_divergence(p, q) AS divergence, protocol_name AS protocol FROM normalised;
