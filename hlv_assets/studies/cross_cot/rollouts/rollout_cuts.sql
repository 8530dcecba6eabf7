-- The rows of `rollout_cuts` without their tests, trace by trace.
WITH counted AS (
    SELECT
        dataset, uid, cot_source, replicate, cut, n_sentences, end_offset,
        count(option) AS n_valid, count(*) AS n_total, count(*) FILTER (finish_reason <> 'stop') AS n_truncated,
        list(option) AS chosen
    FROM rollouts GROUP BY ALL
),
tallied AS (
    SELECT
        counted.*, shares(label_dist, list_sum(label_dist)) AS q,
        [len(list_filter(chosen, lambda each: each = place)) FOR place IN generate_series(1, len(options))] AS counts,
        if(n_valid > 0, shares(counts, n_valid), NULL) AS probabilities
    FROM counted JOIN items USING (dataset, uid)
),
paired AS (
    SELECT
        *, lag(probabilities) OVER trace AS before, lag(end_offset) OVER trace AS start,
        n_sentences / nullif(max(n_sentences) OVER (PARTITION BY dataset, uid, replicate), 0) AS progress
    FROM tallied
    WINDOW trace AS (PARTITION BY dataset, uid, replicate ORDER BY cut)
)
SELECT
    paired.* EXCLUDE (chosen, q, before, start),
    trim(substr(reasoning, start + 1, end_offset - start), E' \t\r\n') AS text,
    jsd(probabilities, q) AS jsd, tvd(probabilities, q) AS tvd, tvd(probabilities, before) AS tvd_shift
FROM paired JOIN traces USING (dataset, uid, cot_source, replicate)
ORDER BY dataset, uid, replicate, cut
