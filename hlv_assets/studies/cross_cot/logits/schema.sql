-- One reading: a model's next-token logits for the options, after a prefix and the cue.
CREATE TABLE logits (
    dataset VARCHAR,            -- Name of the dataset.
    uid VARCHAR,                -- Id of the item.
    model VARCHAR,              -- The model that read the prefix.
    cot_source VARCHAR,         -- Who wrote the trace.
    replicate INTEGER,          -- Which sample this is, from 0.
    step INTEGER,               -- Which prefix was read. Step 0 is one reading, shared by all sources.
    logits DOUBLE[],            -- One value per option. An unknown one is NULL. Under `through_formatting`, the logarithm of its total probability plus `logsumexp`.
    option_mass DOUBLE,         -- Total next-token probability of the options. When it is low, the logits mean little.
    logsumexp DOUBLE,           -- Log-sum-exp of the logits over the whole vocabulary.
    raw_logits BOOLEAN,         -- False where a server gave log-probabilities, which rule out the `proportional` mode.
    option_token_ids INTEGER[], -- The tokens whose logits were read.
    n_tokens INTEGER,           -- Length of the reader's prompt.
    status VARCHAR,             -- `ok`; `too_long` for the reader's context; `unknown_option` if a server left one out; `other_options` for an import whose letters are not the item's.
    other_prompt BOOLEAN,       -- True for an import whose `InputQ` is not the item's prompt.
    top_tokens VARCHAR[],       -- The five likeliest tokens after the cue, the likeliest first. NULL for imports, and for readings that were stored without them.
    top_probabilities DOUBLE[], -- Their probabilities, to four decimals.
    first_token_mass DOUBLE,    -- The option mass in the first token alone. Under `reading: first_token` it is `option_mass`.
    progress DOUBLE             -- The step over the number of steps, from 0 to 1.
);

-- One reading under one of `cross_cot.option_orders`, of the trace that was written under that order.
CREATE TABLE order_logits (
    dataset VARCHAR,        -- Name of the dataset.
    uid VARCHAR,            -- Id of the item.
    model VARCHAR,          -- The model that read the prefix.
    cot_source VARCHAR,     -- Who wrote the trace.
    replicate INTEGER,      -- Which sample this is, from 0.
    option_order VARCHAR,   -- The options as they were shown, by their usual letters.
    step INTEGER,           -- Which prefix was read, from 0.
    progress DOUBLE,        -- The step over the number of steps, from 0 to 1.
    logits DOUBLE[],        -- One value per letter, from A.
    probabilities DOUBLE[], -- Their softmax, mapped back to the order of `items.options`.
    option_mass DOUBLE,     -- Total next-token probability of the letters.
    status VARCHAR          -- As in `logits`.
);
