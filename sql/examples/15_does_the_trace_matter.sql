-- How late does a reader find its answer, and do dots or shuffled sentences lead it to the same one?
SELECT
    own.dataset, own.model, own.cot_source,
    round(own.area_above, 2) AS area_above,
    altered.control,
    round(altered.share_changed, 2) AS traces_changed,
    round(altered.share_kept, 2) AS same_answer,
    round(altered.share_kept_without, 2) AS same_with_no_trace
FROM faithfulness AS own
LEFT JOIN faithfulness AS altered
    ON altered.dataset = own.dataset AND altered.model = own.model AND altered.base_source = own.cot_source
WHERE own.control IS NULL
ORDER BY ALL;
