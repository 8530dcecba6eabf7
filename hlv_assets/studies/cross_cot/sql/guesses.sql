-- The predictions in the table `guesses`. A guess has `masses`, the `label_dist` that it is held against,
-- and a `choice` of option, or NULL to take its top one.
CREATE OR REPLACE TEMP MACRO predicted_guesses(protocol_name) AS TABLE
    WITH predictions AS (
        SELECT
            *,
            coalesce(choice, top_option(masses)) AS top_option,
            rank_correlation(ranks, human_ranks) AS rho
        FROM (SELECT *, centred_ranks(masses) AS ranks FROM with_labels(guesses))
    )
    FROM with_distributions(predictions, protocol_name);
