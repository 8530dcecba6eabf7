-- A cell's `order_logits`, from `lettered`: its readings under each order, with the logits in the order of the letters.
SELECT
    *,
    list_select(
        probabilities(logits, 'softmax'), [strpos(option_order, chr(64 + n::INTEGER)) FOR n IN generate_series(1, len(option_order))]
    ) AS probabilities
FROM lettered
