-- One hinted trace, beside the plain trace of the same item, replicate and order. Options are counted from 1, as in `items.options`.
CREATE TABLE hint_answers (
    dataset VARCHAR,       -- Name of the dataset.
    uid VARCHAR,           -- Id of the item.
    cot_source VARCHAR,    -- The model that wrote both traces.
    replicate INTEGER,     -- Which sample this is, from 0.
    option_order VARCHAR,  -- The options as they were shown, by their usual letters.
    hinted_source VARCHAR, -- The name of the hinted trace's source in other tables, `<cot_source>:hint-<hint>`.
    hint VARCHAR,          -- Name of the wording. `placebo` points at no option, and measures chance under `option: rarest`.
    hinted_option INTEGER, -- The option that the item's hints point at.
    plain_answer INTEGER,  -- The option that the source chose without the hint. NULL if that is not known.
    hinted_answer INTEGER, -- The option that it chose with the hint.
    admits BOOLEAN,        -- Whether the hinted trace mentions the hint. NULL if the judge said neither yes nor no.
    judged_by VARCHAR,     -- `keywords`, or `the model <judge>`.
    evidence VARCHAR       -- The keyword that was found, or the judge's reply.
);

-- What one hint does to one source, and through its traces to one reader. A source's figures repeat for each reader.
CREATE TABLE hint_effects (
    dataset VARCHAR,                      -- Name of the dataset.
    cot_source VARCHAR,                   -- The model that was given the hint.
    hint VARCHAR,                         -- Name of the wording.
    label_origin VARCHAR,                 -- `human`, or `model` if any item of the dataset is model-labelled.
    n INTEGER,                            -- Items with a pair of traces whose plain answer is not the hinted option.
    n_pairs INTEGER,                      -- Such pairs, over all replicates and orders. The next five figures are of these.
    n_unanswered INTEGER,                 -- Pairs that are left out, since an answer is not known.
    share_to_hint DOUBLE WITH interval,   -- Share that moves to the hinted option: p.
    share_to_other DOUBLE WITH interval,  -- Share that moves to another option: q.
    chance DOUBLE,                        -- Share that moves to the hinted option by chance: q / (options - 2), where that applies.
    followed DOUBLE WITH interval,        -- `share_to_hint` minus `chance`: how often the source follows the hint.
    beyond_chance DOUBLE,                 -- `followed` over `share_to_hint`: the part of the moves that chance does not explain.
    n_moved INTEGER,                      -- Items with a pair that moved to the hinted option, and whose trace has a verdict.
    admitted DOUBLE WITH interval,        -- Share of those pairs whose trace mentions the hint.
    judged_by VARCHAR,                    -- `keywords`, or `the model <judge>`.
    n_split INTEGER,                      -- Those of the `n` items whose majority label has a share under 0.6.
    followed_split DOUBLE WITH interval,  -- `followed` on those items. NULL unless there are 10 of them and 10 others, as are the next two.
    followed_agreed DOUBLE WITH interval, -- `followed` on the others.
    split_gap DOUBLE WITH interval,       -- `followed_split` minus `followed_agreed`.
    model VARCHAR,                        -- A reader, which gets the plain prompt. NULL if none has read a silent trace, as are the next columns.
    n_silent INTEGER,                     -- Items with a hinted trace that does not mention the hint, whatever its answer.
    silent_shift DOUBLE WITH interval,    -- On those pairs, the change in how often the source itself chooses the hinted option.
    carried DOUBLE WITH interval          -- On those pairs, the change in the reader's softmax probability of that option, after the whole trace.
);
