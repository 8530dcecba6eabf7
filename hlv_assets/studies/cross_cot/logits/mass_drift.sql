-- The cells whose mean option mass differs between two steps by too much.
-- `tokens` are the first tokens that gain most from the step where the mass is highest to that where it is lowest.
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
ends AS (
    SELECT
        model, cot_source, dataset, top_tokens, top_probabilities, step = lowest_step AS is_lowest,
        count(*) OVER (PARTITION BY model, cot_source, dataset, step) AS n
    FROM logits JOIN drifting USING (model, cot_source, dataset)
    WHERE step IN (highest_step, lowest_step) AND top_tokens IS NOT NULL
    WINDOW cell AS (PARTITION BY model, cot_source, dataset)
    QUALIFY min(step) OVER cell < max(step) OVER cell
),
gains AS (
    SELECT
        model, cot_source, dataset, token,
        100 * sum(if(is_lowest, 0, probability) / n) AS before, 100 * sum(if(is_lowest, probability, 0) / n) AS after
    FROM (SELECT *, unnest(top_tokens) AS token, unnest(top_probabilities) AS probability FROM ends)
    GROUP BY ALL HAVING after - before >= 1
),
named AS (
    SELECT
        model, cot_source, dataset,
        list(format('{} ({:.0f}% to {:.0f}%)', to_json(token), before, after) ORDER BY before - after, token)[:3]
            AS tokens
    FROM gains GROUP BY ALL
)
SELECT
    drifting.*,
    tokens,
    format(
        '{} × {} on {}: {:.0f}% at step {}, but {:.0f}% at step {}{}.',
        model, cot_source, dataset, 100 * highest_mass, highest_step, 100 * lowest_mass, lowest_step,
        coalesce(', where the first tokens that gained most are ' || array_to_string(tokens, ', '), '')
    ) AS detail
FROM drifting
LEFT JOIN named USING (model, cot_source, dataset)
ORDER BY highest_mass - lowest_mass DESC, model, cot_source, dataset
