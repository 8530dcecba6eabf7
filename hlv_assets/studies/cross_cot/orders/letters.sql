-- One row per trace, step and letter of `order_logits`, where all of the item's orders could be read.
-- `expected` is what the letter would get if each option had its order-averaged probability under every letter.
WITH readings AS (
    SELECT
        position, replicate, step, option_order, probabilities,
        count(DISTINCT list_position(probabilities, list_max(probabilities))) OVER orders > 1 AS changed
    FROM order_logits JOIN item_positions USING (dataset, uid)
    WINDOW orders AS (PARTITION BY position, replicate, step)
    QUALIFY bool_and(probabilities IS NOT NULL) OVER orders
),
letters AS (
    SELECT *, ascii(option_order[place]) - ascii('A') + 1 AS option, probabilities[option] AS probability
    FROM (SELECT *, generate_subscripts(probabilities, 1) AS place FROM readings)
),
averaged AS (
    SELECT position, replicate, step, option, avg(probability ORDER BY option_order) AS of_option FROM letters GROUP BY ALL
)
SELECT
    position, replicate, step, place,
    avg(probability ORDER BY option_order) AS probability,
    avg(of_option ORDER BY option_order) AS expected,
    any_value(changed)::DOUBLE AS changed
FROM letters JOIN averaged USING (position, replicate, step, option)
GROUP BY ALL
