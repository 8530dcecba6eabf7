-- One item: a prompt with lettered options, and the distribution of its labels.
CREATE TABLE items (
    dataset VARCHAR,        -- Name of the dataset.
    uid VARCHAR,            -- Id of the item, unique in its dataset.
    prompt VARCHAR,         -- What the models are asked. NULL for items known only from imported logits.
    options VARCHAR[],      -- Names of the options, in the order of their letters.
    label_dist DOUBLE[],    -- Share of the labels that each option got.
    label_counts INTEGER[], -- Number of labels that each option got. NULL where only shares are known.
    label_origin VARCHAR    -- Who labelled the item: `human`, or `model` for model-labelled items such as the demo's.
);

-- One source of traces.
CREATE TABLE sources (
    cot_source VARCHAR,  -- Name of the source. A control is named `<base_source>:<control>`.
    kind VARCHAR,        -- `model`, `imported` or `control`. Controls stay out of the ANOVA.
    control VARCHAR,     -- For a control, `mismatched` or `redacted`.
    base_source VARCHAR  -- For a control, the source whose traces it alters.
);

-- One chain of thought: what a source wrote about an item.
CREATE TABLE traces (
    dataset VARCHAR,       -- Name of the dataset.
    uid VARCHAR,           -- Id of the item.
    cot_source VARCHAR,    -- Who wrote the trace.
    replicate INTEGER,     -- Which sample this is, from 0.
    reasoning VARCHAR,     -- The reasoning, without markers. For a model without markers, its whole reply.
    answer VARCHAR,        -- What followed the reasoning. NULL if the reasoning was cut off or has no markers.
    finish_reason VARCHAR, -- `stop`; `length` if it hit the cap; `too_long` if the prompt did not fit; `imported`.
    n_tokens INTEGER,      -- Tokens that the source generated. NULL for imports and controls.
    seed BIGINT,           -- Seed of the sample.
    sampling VARCHAR,      -- The resolved sampling settings, as JSON.
    donor_uid VARCHAR,     -- For the `mismatched` control, the item that the trace was written for.
    fingerprint VARCHAR    -- Digest of all that decides this trace.
);

-- One cut of a trace. Its text is `left(traces.reasoning, end_offset)`.
CREATE TABLE prefixes (
    dataset VARCHAR,    -- Name of the dataset.
    uid VARCHAR,        -- Id of the item.
    cot_source VARCHAR, -- Who wrote the trace.
    replicate INTEGER,  -- Which sample this is, from 0.
    step INTEGER,       -- 0 is the empty prefix, and `num_chunks` the whole trace.
    n_units INTEGER,    -- Words, sentences or characters in the prefix.
    end_offset INTEGER  -- Characters of the reasoning up to the cut.
);

-- One reading: a model's next-token logits for the options, after a prefix and the cue.
CREATE TABLE logits (
    dataset VARCHAR,            -- Name of the dataset.
    uid VARCHAR,                -- Id of the item.
    model VARCHAR,              -- The model that read the prefix.
    cot_source VARCHAR,         -- Who wrote the trace.
    replicate INTEGER,          -- Which sample this is, from 0.
    step INTEGER,               -- Which prefix was read. Step 0 is one reading, shared by all sources.
    logits DOUBLE[],            -- One value per option. An unknown one is NULL.
    option_mass DOUBLE,         -- Total next-token probability of the options. When it is low, the logits mean little.
    logsumexp DOUBLE,           -- Log-sum-exp of the logits over the whole vocabulary.
    raw_logits BOOLEAN,         -- False where a server gave log-probabilities, which rule out the `proportional` mode.
    option_token_ids INTEGER[], -- The tokens whose logits were read.
    n_tokens INTEGER,           -- Length of the reader's prompt.
    status VARCHAR              -- `ok`; `too_long` for the reader's context; `unknown_option` if a server left one out.
);
