-- After which sentences do a source's own answers really change, and does that bring them closer to the labels?
SELECT
    dataset, uid, cot_source, n_sentences, text,
    round(tvd_shift, 2) AS shift,
    round(q_value, 4) AS q_value,
    round(jsd - lag(jsd) OVER (PARTITION BY dataset, uid, cot_source, replicate ORDER BY cut), 2) AS delta_jsd
FROM rollout_cuts
QUALIFY changed
ORDER BY tvd_shift DESC, dataset, uid, cot_source, cut
LIMIT 20;
