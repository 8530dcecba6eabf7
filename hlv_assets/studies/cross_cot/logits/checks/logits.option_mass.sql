-- In every cell the options hold on average a tenth of the next-token probability or more.
-- Warning: A reader wants to say something else. Check the cue and the option tokens with `hlv inspect`.
SELECT model, cot_source, dataset, avg(option_mass) AS mean_option_mass
FROM logits
GROUP BY ALL
HAVING mean_option_mass < 0.1
ORDER BY ALL
