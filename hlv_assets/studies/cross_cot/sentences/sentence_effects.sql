-- A cell's `sentence_effects`, from the stored `readings` at each cut and the `texts` between the cuts.
WITH cuts AS (
    SELECT * EXCLUDE (ends, texts), unnest(ends) AS end_offset, unnest(texts) AS text FROM texts
),
weighed AS (
    SELECT
        cuts.*, n_sentences, option_mass, status, shares(label_dist, list_sum(label_dist)) AS q,
        list_max(logits) AS highest,
        if(is_scorable(logits, len(label_dist)), softmax_masses(logits, highest), NULL) AS masses
    FROM cuts JOIN readings USING (key, end_offset) JOIN items USING (dataset, uid)
),
totalled AS (SELECT *, list_sum(masses) AS total FROM weighed),
normalised AS (SELECT *, shares(masses, total) AS p FROM totalled),
scored AS (SELECT *, jsd(p, q) AS distance FROM normalised),
paired AS (
    SELECT
        *,
        row_number() OVER trace - 1 AS sentence,
        n_sentences - lag(n_sentences) OVER trace AS n_joined,
        n_sentences / max(n_sentences) OVER (PARTITION BY dataset, uid, replicate) AS progress,
        distance - lag(distance) OVER trace AS delta_jsd,
        lag(p) OVER trace AS before
    FROM scored
    WINDOW trace AS (PARTITION BY dataset, uid, replicate ORDER BY end_offset)
)
SELECT
    dataset, uid, model, cot_source, replicate, sentence, text, delta_jsd,
    tvd(p, before) AS tvd_shift, top_option(p) <> top_option(before) AS flipped,
    before AS probabilities_before, p AS probabilities, distance AS jsd,
    n_joined, end_offset - length(text) AS start_offset, end_offset, progress, option_mass, status
FROM paired, cell
WHERE sentence > 0
ORDER BY dataset, uid, replicate, sentence
