-- Each trace's figures for `sentence_summary`. One with a reading that failed, or that moves nobody, has none.
WITH shares AS (
    SELECT
        *,
        tvd_shift / nullif(sum(tvd_shift) OVER trace, 0) AS share,
        coalesce(lag(progress) OVER (trace ORDER BY sentence), 0) AS start,
        row_number() OVER (trace ORDER BY tvd_shift DESC, sentence) AS rank,
        count(*) OVER trace = count(tvd_shift) OVER trace AS is_whole
    FROM (SELECT * EXCLUDE (text) FROM sentence_effects)
    WINDOW trace AS (PARTITION BY dataset, uid, replicate)
),
ranked AS (
    SELECT *, sum(share) OVER (PARTITION BY dataset, uid, replicate ORDER BY rank) - share AS share_of_larger
    FROM shares WHERE is_whole AND share IS NOT NULL
)
SELECT
    position, replicate,
    count(*)::DOUBLE AS sentences,
    (count(*) FILTER (share_of_larger <= 0.5))::DOUBLE AS carrying,
    carrying / sentences AS share_carrying,
    max(share) AS top_share,
    sum(share) FILTER (sentence = 1) AS first_share,
    -- A sentence that lies across the end of a third is divided between the two.
    sum(share * greatest(least(progress, 1 / 3) - start, 0) / (progress - start)) AS early_share,
    sum(share * greatest(progress - greatest(start, 2 / 3), 0) / (progress - start)) AS late_share,
    greatest(1 - early_share - late_share, 0) AS middle_share,
    late_share - early_share AS late_minus_early,
    sum(flipped::DOUBLE) AS flips
FROM ranked JOIN item_positions USING (dataset, uid)
GROUP BY position, replicate
