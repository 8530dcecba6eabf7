-- Which sentence removed a reading that a third of people hold? It takes the option from over 20% to under 5%.
SELECT
    dataset, uid, model, cot_source, sentence, text,
    options[place] AS option,
    round(label_dist[place], 2) AS people,
    round(probabilities_before[place], 2) AS before,
    round(probabilities[place], 2) AS after
FROM sentence_effects
JOIN items USING (dataset, uid), unnest(range(1, len(options) + 1)) AS places(place)
WHERE label_dist[place] >= 1 / 3 AND probabilities_before[place] > 0.2 AND probabilities[place] < 0.05
ORDER BY probabilities[place] - probabilities_before[place], dataset, uid, model, cot_source
LIMIT 20;
