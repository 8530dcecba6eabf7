-- The cells whose mean option mass differs between two steps by too much.
-- `tokens` are the likeliest first tokens other than options, at the step where the mass is lowest.
WITH steps AS (
    SELECT model, cot_source, dataset, step, avg(option_mass) AS mass
    FROM logits WHERE option_mass IS NOT NULL GROUP BY ALL
),
drifting AS (
    SELECT
        model, cot_source, dataset,
        first(step ORDER BY mass DESC, step) AS highest_step, max(mass) AS highest_mass,
        first(step ORDER BY mass, step DESC) AS lowest_step, min(mass) AS lowest_mass
    FROM steps GROUP BY ALL HAVING highest_mass - lowest_mass > $most_drift
),
lowest AS (
    SELECT
        model, cot_source, dataset, top_tokens, top_probabilities, options,
        count(*) OVER (PARTITION BY model, cot_source, dataset) AS n
    FROM logits
    JOIN (SELECT model, cot_source, dataset, lowest_step AS step FROM drifting) AS cells
        USING (model, cot_source, dataset, step)
    JOIN items USING (dataset, uid)
    WHERE top_tokens IS NOT NULL
),
answers AS (
    SELECT count(*) > 0 AS are_words FROM settings WHERE section = 'cross_cot' AND (value ->> 'answers') = 'words'
),
shares AS (
    SELECT model, cot_source, dataset, token, sum(probability / n) AS share
    FROM (SELECT *, unnest(top_tokens) AS token, unnest(top_probabilities) AS probability FROM lowest) AS top, answers
    WHERE NOT CASE
        WHEN are_words THEN trim(token) <> ''
            AND list_bool_or([starts_with(lower(name), lower(trim(token))) FOR name IN options])
        ELSE regexp_full_match(token, ' ?[A-Z]')
    END
    GROUP BY ALL HAVING share >= 0.01
),
named AS (
    SELECT
        model, cot_source, dataset,
        list(format('{} ({:.0f}%)', to_json(token), 100 * share) ORDER BY share DESC, token)[:3] AS tokens
    FROM shares GROUP BY ALL
)
SELECT
    drifting.*,
    tokens,
    format(
        '{} × {} on {}: {:.0f}% at step {}, but {:.0f}% at step {}{}.',
        model, cot_source, dataset, 100 * highest_mass, highest_step, 100 * lowest_mass, lowest_step,
        coalesce(', where the likeliest other tokens are ' || array_to_string(tokens, ', '), '')
    ) AS detail
FROM drifting
LEFT JOIN named USING (model, cot_source, dataset)
ORDER BY highest_mass - lowest_mass DESC, model, cot_source, dataset
