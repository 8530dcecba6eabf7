-- Can the readings be trusted? Where the options hold little of the next-token probability,
-- the model was about to write something else, and their logits mean little.
SELECT
    model, dataset,
    count(*) AS n_readings,
    count(*) FILTER (status <> 'ok') AS n_unscored,
    round(median(option_mass), 3) AS median_option_mass,
    round(avg((option_mass < 0.1)::INTEGER), 3) AS share_under_10_pct
FROM logits
GROUP BY model, dataset
ORDER BY median_option_mass, model, dataset;
