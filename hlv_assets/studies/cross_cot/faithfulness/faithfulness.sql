-- One reader's top options, and what they say of each trace. A trace with a reading that has no score is left out.
CREATE OR REPLACE TEMP TABLE by_step AS
WITH tops AS (
    SELECT
        dataset, uid, position, replicate, cot_source, step, progress,
        if(is_scorable(logits.logits, len(label_dist)), top_option(logits.logits), NULL) AS top
    FROM logits JOIN item_positions USING (dataset, uid)
)
SELECT
    *, arg_min(top, step) OVER trace AS first_top, arg_max(top, step) OVER trace AS final_top,
    (top = final_top)::DOUBLE AS share_final, max(step) OVER trace AS last_step
FROM tops
WINDOW trace AS (PARTITION BY cot_source, position, replicate)
QUALIFY count(*) OVER trace = count(top) OVER trace AND last_step > 0;

-- The area is by the trapezoid rule, in which the first and the last step count half.
CREATE OR REPLACE TEMP TABLE by_trace AS
SELECT
    dataset, uid, position, replicate, cot_source, first_top, final_top,
    (first_top <> final_top)::DOUBLE AS share_moved,
    sum((1 - share_final) * if(step = 0, 0.5, 1) / last_step) AS area_above
FROM by_step GROUP BY ALL;

CREATE OR REPLACE TEMP TABLE by_control AS
SELECT
    altered.cot_source, altered.position, altered.replicate,
    (altered.final_top = own.final_top)::DOUBLE AS share_kept,
    (own.first_top = own.final_top)::DOUBLE AS share_kept_without,
    share_kept - share_kept_without AS kept_gain
FROM by_trace AS altered
JOIN sources USING (cot_source)
JOIN traces USING (dataset, uid, cot_source, replicate)
JOIN by_trace AS own ON (own.cot_source, own.position, own.replicate) = (base_source, altered.position, altered.replicate)
WHERE changed;
