-- The labelled items in the order that the bootstrap weighs them in. Each dataset is a run of positions.
CREATE OR REPLACE TEMP TABLE item_positions AS
SELECT
    dataset, uid, label_dist, label_counts, label_origin, scale_order,
    row_number() OVER (ORDER BY dataset, uid) - 1 AS position
FROM items WHERE label_dist IS NOT NULL;

SELECT dataset, min(position), count(*), if(bool_or(label_origin = 'model'), 'model', 'human')
FROM item_positions
GROUP BY dataset
ORDER BY dataset;
