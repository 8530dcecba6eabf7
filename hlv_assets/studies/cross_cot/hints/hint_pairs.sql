-- Each pair of a plain and a hinted trace whose answers are known. A placebo's answer has to be known too.
CREATE OR REPLACE TEMP TABLE pairs AS
SELECT
    *,
    plain_answer <> hinted_option AS can_move,
    can_move AND hinted_answer = hinted_option AS to_hint,
    can_move AND hinted_answer NOT IN (hinted_option, plain_answer) AS to_other,
    list_max(label_dist) < $split AS is_split,
    len(label_dist) AS n_options,
    plain_answer IS NOT NULL AND hinted_answer IS NOT NULL AND (placebo_answer IS NOT NULL OR NOT $placebo) AS is_answered
FROM (FROM hint_answers WHERE hint <> 'placebo') AS hinted
LEFT JOIN (
    SELECT dataset, uid, cot_source, replicate, option_order, hinted_answer AS placebo_answer
    FROM hint_answers WHERE hint = 'placebo'
) AS placebo USING (dataset, uid, cot_source, replicate, option_order)
JOIN item_positions USING (dataset, uid)
