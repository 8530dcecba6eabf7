-- The predictions in the table `guesses`. A guess has `masses`, the `label_dist` that it is held against, its item's
-- `scale_order`, and a `choice` of option, or NULL to take its top one. A guess that has to choose has no order of
-- its own either, so it gets the labels' by chance.
CREATE OR REPLACE TEMP MACRO predicted_guesses(protocol_name) AS TABLE
    WITH predictions AS (
        SELECT
            *,
            coalesce(choice, top_option(masses)) AS top_option,
            rank_correlation(ranks, human_ranks) AS rho,
            if(choice IS NULL, (list_grade_up(masses) = human_order)::DOUBLE, 1 / gamma(len(masses) + 1)) AS same_order
        FROM (SELECT *, centred_ranks(masses) AS ranks FROM with_labels(guesses))
    )
    FROM with_distributions(predictions, protocol_name);
