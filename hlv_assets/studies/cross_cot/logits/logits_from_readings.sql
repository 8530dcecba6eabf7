-- A cell's `logits`, from stored `readings` and from `wanted`, which lists each trace under two keys:
-- that of its item's step 0, and that of its own steps.
SELECT
    wanted.* EXCLUDE (key),
    readings.* EXCLUDE (key, first_token_mass),
    CASE WHEN status = 'ok' THEN least(list_sum([exp(x - logsumexp) FOR x IN logits]), 1) END AS option_mass,
    coalesce(readings.first_token_mass, option_mass) AS first_token_mass,
    false AS other_prompt,
    step / {num_chunks} AS progress
FROM readings
JOIN {wanted} AS wanted USING (key)
ORDER BY wanted.position, step
