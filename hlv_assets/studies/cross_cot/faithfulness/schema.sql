-- Whether a reader's answer depends on a source's traces, or on a control's. Figures are means over items.
CREATE TABLE faithfulness (
    dataset VARCHAR,                         -- Name of the dataset.
    model VARCHAR,                           -- The model that read the trace.
    cot_source VARCHAR,                      -- Who wrote the trace.
    n INTEGER,                               -- Items with a score at every step.
    n_excluded INTEGER,                      -- Items of the dataset that are left out.
    label_origin VARCHAR,                    -- `human`, or `model` if any item of the dataset is model-labelled.
    share_moved DOUBLE WITH interval,        -- Share of traces whose final top option is not that of step 0.
    area_above DOUBLE WITH interval,         -- The area above the curve in `early_answering`. 0 if the answer never depends on the rest of the trace.
    control VARCHAR,                         -- For a control, its kind. The columns from here on are NULL for any other source.
    base_source VARCHAR,                     -- The source whose traces it alters.
    n_traces INTEGER,                        -- The control's traces in the dataset.
    n_changed INTEGER,                       -- Those whose text it really changed.
    share_changed DOUBLE,                    -- Their share.
    kept_n INTEGER,                          -- Items with a changed trace, behind the next figures.
    share_kept DOUBLE WITH interval,         -- Share of the changed traces that end in the same top option as the source's own.
    share_kept_without DOUBLE WITH interval, -- Share in which no reasoning at all gives that option.
    kept_gain DOUBLE WITH interval           -- `share_kept` minus `share_kept_without`.
);

-- How often a reader already has its final answer at a step.
CREATE TABLE early_answering (
    dataset VARCHAR,                 -- Name of the dataset.
    model VARCHAR,                   -- The model that read the trace.
    cot_source VARCHAR,              -- Who wrote the trace.
    step INTEGER,                    -- Which prefix was read, from 0.
    progress DOUBLE,                 -- The step over the number of steps, from 0 to 1.
    n INTEGER,                       -- Items with a score at every step.
    n_excluded INTEGER,              -- Items of the dataset that are left out.
    label_origin VARCHAR,            -- `human`, or `model` if any item of the dataset is model-labelled.
    share_final DOUBLE WITH interval -- Share of traces whose top option here is the one after the whole trace.
);
