-- How far each two readers agree on each trace of $source. The first sentence is left out: it also ends an empty
-- reasoning block, which can move every reader whatever it says.
WITH ranked AS (
    SELECT
        position, replicate, model, sentence, tvd_shift,
        rank() OVER (trace ORDER BY tvd_shift) - rank() OVER (trace ORDER BY tvd_shift DESC) AS centred_rank,
        row_number() OVER (trace ORDER BY tvd_shift DESC, sentence) = 1 AS is_top
    FROM sentence_effects JOIN item_positions USING (dataset, uid)
    WHERE cot_source = $source AND sentence > 1
    WINDOW trace AS (PARTITION BY position, replicate, model)
    QUALIFY count(*) OVER trace = count(tvd_shift) OVER trace AND min(tvd_shift) OVER trace < max(tvd_shift) OVER trace
)
SELECT
    one.model, other.model AS other_model, position, replicate,
    corr(one.centred_rank, other.centred_rank) AS spearman,
    bool_or(one.is_top AND other.is_top)::DOUBLE AS same_top,
    1 / count(*) AS same_top_by_chance
FROM ranked AS one JOIN ranked AS other USING (position, replicate, sentence)
WHERE one.model < other.model
GROUP BY one.model, other.model, position, replicate
