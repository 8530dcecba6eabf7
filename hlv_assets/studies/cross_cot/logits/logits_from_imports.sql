-- A cell's `logits`, from `imported` records. Their files do not say how the logits were read.
WITH steps AS (
    SELECT
        * EXCLUDE (logits), greatest(len(logits) - 1, 1) AS last_step,
        generate_subscripts(logits, 1) - 1 AS step, unnest(logits) AS logits
    FROM imported
)
SELECT
    * REPLACE (if(other_options, [NULL::DOUBLE FOR x IN logits], logits) AS logits),
    step / last_step AS progress,
    NULL AS option_mass,
    NULL AS logsumexp,
    true AS raw_logits,
    NULL AS option_token_ids,
    NULL AS n_tokens,
    NULL AS top_tokens,
    NULL AS top_probabilities,
    NULL AS first_token_mass,
    CASE
        WHEN other_options THEN 'other_options'
        WHEN list_count(steps.logits) = len(steps.logits) THEN 'ok'
        ELSE 'unknown_option'
    END AS status
FROM steps
