-- One cell's JS distance to the labels of two groups of annotators at a step, on the items that both have labelled.
-- On each item, both groups keep as many labels as the smaller has there.
CREATE TABLE group_comparisons (
    dataset VARCHAR,                 -- Name of the dataset.
    model VARCHAR,                   -- The model that read the prefixes.
    cot_source VARCHAR,              -- Who wrote the traces.
    step INTEGER,                    -- Which prefix was read, from 0.
    progress DOUBLE,                 -- The step over the number of steps, from 0 to 1.
    probability_mode VARCHAR,        -- `softmax` or `tempered`.
    attribute VARCHAR,               -- The field in the dataset's `groups`.
    name_a VARCHAR,                  -- The group that comes first in the alphabet.
    name_b VARCHAR,                  -- The other.
    n INTEGER,                       -- Items behind the comparison.
    labels_per_item DOUBLE,          -- Mean number of labels that each group keeps.
    n_annotators_a INTEGER,          -- Annotators of `name_a` on these items. NULL if the file does not name them.
    n_annotators_b INTEGER,          -- Those of `name_b`.
    label_origin VARCHAR,            -- `human`, or `model` if any item of the dataset is model-labelled.
    score_a DOUBLE,                  -- Mean JS distance to the labels of `name_a`.
    score_b DOUBLE,                  -- Mean JS distance to those of `name_b`.
    difference DOUBLE WITH interval, -- `score_a` minus `score_b`. The interval is over items and annotators.
    p_value DOUBLE                   -- Test of that difference. NULL, like the interval, if a group has one annotator.
);
