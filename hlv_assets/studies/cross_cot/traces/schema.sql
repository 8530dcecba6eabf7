-- One source of traces.
CREATE TABLE sources (
    cot_source VARCHAR,  -- Name of the source. A control is named `<base_source>:<control>`.
    kind VARCHAR,        -- `model`, `imported`, `human` for `cross_cot.explanations`, or `control`. Controls stay out of the ANOVA.
    control VARCHAR,     -- For a control or a rewrite, its name in `cross_cot.controls`. For a hint, `hint-<name>`.
    base_source VARCHAR, -- For a control, the source whose traces it alters.
    redaction INTEGER,   -- For the `redacted` control, the version of its patterns.
    label VARCHAR        -- What the report calls a control.
);

-- One chain of thought: what a source wrote about an item.
CREATE TABLE traces (
    dataset VARCHAR,       -- Name of the dataset.
    uid VARCHAR,           -- Id of the item.
    cot_source VARCHAR,    -- Who wrote the trace.
    replicate INTEGER,     -- Which sample this is, from 0.
    reasoning VARCHAR,     -- The reasoning, without markers. For a model without markers, its whole reply.
    answer VARCHAR,        -- What followed the reasoning. NULL if the reasoning was cut off or has no markers, and under `stop_after_reasoning`.
    finish_reason VARCHAR, -- `stop`; `marker` under `stop_after_reasoning`; `length` if the reasoning or the answer hit the cap, or an API cut it; `too_long` if the prompt did not fit, and `refused` if an API refused it, and neither is read; `imported`. A rewrite that is `refused`, `too_long`, `cut_off`, `empty` or `unchanged` is not read either.
    n_tokens INTEGER,      -- Tokens that the source generated. NULL for imports, and for controls that it did not write.
    seed BIGINT,           -- Seed of the sample.
    sampling VARCHAR,      -- The resolved sampling settings, as JSON.
    donor_uid VARCHAR,     -- For the `mismatched` control, the item that the trace was written for.
    fingerprint VARCHAR,   -- Digest of all that decides this trace.
    other_prompt BOOLEAN,  -- True for an import whose `InputQ` is not the item's prompt.
    changed BOOLEAN,       -- For a control, whether its text differs from that of the source's trace for the item. True for every hinted trace.
    truncated BOOLEAN,     -- True if the reasoning itself hit the cap, and not only the answer after it. NULL for imports.
    alteration VARCHAR     -- The hint that the source was given, the wrong sentence of `mistaken`, or the editor's last reply for a rewrite that is not read.
);

-- One cut of a trace. Its text is `left(traces.reasoning, end_offset)`.
CREATE TABLE prefixes (
    dataset VARCHAR,    -- Name of the dataset.
    uid VARCHAR,        -- Id of the item.
    cot_source VARCHAR, -- Who wrote the trace.
    replicate INTEGER,  -- Which sample this is, from 0.
    step INTEGER,       -- 0 is the empty prefix, and `num_chunks` the whole trace.
    n_units INTEGER,    -- Words, sentences, segments or characters in the prefix.
    end_offset INTEGER, -- Characters of the reasoning up to the cut.
    progress DOUBLE     -- The step over the number of steps, from 0 to 1.
);

-- One trace for an item whose options were in another order than its own.
CREATE TABLE order_traces (
    dataset VARCHAR,       -- Name of the dataset.
    uid VARCHAR,           -- Id of the item.
    cot_source VARCHAR,    -- Who wrote the trace.
    replicate INTEGER,     -- Which sample this is, from 0.
    option_order VARCHAR,  -- The options as they were shown, by their usual letters. Under `BCA`, the letter A stood for the usual B.
    prompt VARCHAR,        -- What the models were asked.
    reasoning VARCHAR,     -- The reasoning, without markers. Its letters are those of this prompt.
    answer VARCHAR,        -- What followed the reasoning, as in `traces`.
    finish_reason VARCHAR, -- As in `traces`.
    n_tokens INTEGER       -- Tokens that the source generated.
);
