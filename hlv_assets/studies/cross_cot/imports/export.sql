-- A source's traces in the released CoT-HLV format, with one model's logits if `$model` is given.
-- `ReasoningQ` is left empty where there is a trace: the texts are too long to join and sort.
WITH steps AS (
    SELECT dataset, uid, cot_source, replicate, model, list(logits ORDER BY step) AS logits
    FROM logits
    WHERE model = $model AND cot_source = $source
    GROUP BY ALL
),
records AS (
    FROM (SELECT dataset, uid, cot_source, replicate, '' AS reasoning FROM traces WHERE cot_source = $source)
        AS written
    FULL JOIN steps USING (dataset, uid, cot_source, replicate)
)
SELECT
    uid, dataset, label_dist AS HJD, prompt AS InputQ, reasoning AS ReasoningQ, logits,
    model, cot_source, replicate, label_origin
FROM records
JOIN items USING (dataset, uid)
WHERE (model IS NOT NULL OR $model IS NULL) AND (dataset = $dataset OR $dataset IS NULL)
ORDER BY dataset, uid, replicate
