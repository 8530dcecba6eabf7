-- One item: a prompt with lettered options, and the distribution of its labels.
CREATE TABLE items (
    dataset VARCHAR,        -- Name of the dataset.
    uid VARCHAR,            -- Id of the item, unique in its dataset.
    prompt VARCHAR,         -- What the models are asked. NULL for items known only from imported logits.
    options VARCHAR[],      -- Names of the options, in the order of their letters.
    label_dist DOUBLE[],    -- Share of the labels that each option got.
    label_counts INTEGER[], -- Number of labels that each option got. NULL where only shares are known.
    label_origin VARCHAR,   -- Who labelled the item: `human`, or `model` for model-labelled items such as the demo's.
    scale_order INTEGER[]   -- For an `ordinal` dataset, the options' positions from one end of the scale to the other.
);

-- One source of traces.
CREATE TABLE sources (
    cot_source VARCHAR,  -- Name of the source. A control is named `<base_source>:<control>`.
    kind VARCHAR,        -- `model`, `imported`, `human` for `cross_cot.explanations`, or `control`. Controls stay out of the ANOVA.
    control VARCHAR,     -- For a control, `mismatched`, `redacted`, `filler` or `shuffled`.
    base_source VARCHAR, -- For a control, the source whose traces it alters.
    redaction INTEGER    -- For the `redacted` control, the version of its patterns.
);

-- One chain of thought: what a source wrote about an item.
CREATE TABLE traces (
    dataset VARCHAR,       -- Name of the dataset.
    uid VARCHAR,           -- Id of the item.
    cot_source VARCHAR,    -- Who wrote the trace.
    replicate INTEGER,     -- Which sample this is, from 0.
    reasoning VARCHAR,     -- The reasoning, without markers. For a model without markers, its whole reply.
    answer VARCHAR,        -- What followed the reasoning. NULL if the reasoning was cut off or has no markers, and under `stop_after_reasoning`.
    finish_reason VARCHAR, -- `stop`; `marker` under `stop_after_reasoning`; `length` if the reasoning or the answer hit the cap; `too_long` if the prompt did not fit; `imported`.
    n_tokens INTEGER,      -- Tokens that the source generated. NULL for imports and controls.
    seed BIGINT,           -- Seed of the sample.
    sampling VARCHAR,      -- The resolved sampling settings, as JSON.
    donor_uid VARCHAR,     -- For the `mismatched` control, the item that the trace was written for.
    fingerprint VARCHAR,   -- Digest of all that decides this trace.
    other_prompt BOOLEAN,  -- True for an import whose `InputQ` is not the item's prompt.
    changed BOOLEAN,       -- For a control, whether its text differs from that of the source's trace for the item.
    truncated BOOLEAN      -- True if the reasoning itself hit the cap, and not only the answer after it. NULL for imports.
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

-- One reading, scored against the item's labels in one probability mode. Scores are NULL where it cannot be scored.
CREATE TABLE item_metrics (
    dataset VARCHAR,          -- Name of the dataset.
    uid VARCHAR,              -- Id of the item.
    model VARCHAR,            -- The model that read the prefix.
    cot_source VARCHAR,       -- Who wrote the trace.
    replicate INTEGER,        -- Which sample this is, from 0.
    step INTEGER,             -- Which prefix was read, from 0.
    probability_mode VARCHAR, -- `linear`, `softmax`, `proportional` or `tempered`. With two options, `linear` is one-hot.
    top_option INTEGER,       -- Position of the most probable option, from 1 as in SQL lists. The first wins a tie.
    {metric} DOUBLE,          -- {description}
    probabilities DOUBLE[],   -- The probability of each option in this mode.
    kl_reason VARCHAR,        -- Why `kl` is NULL although the reading has its other scores.
    temperature_pull DOUBLE,  -- In `tempered`, the reading's influence on the logarithm of its step's temperature.
    progress DOUBLE           -- The step over the number of steps, from 0 to 1.
);

-- The temperature that brings one cell's softmax closest to the labels at a step, by cross-entropy.
CREATE TABLE temperatures (
    dataset VARCHAR,           -- Name of the dataset.
    model VARCHAR,             -- The model that read the prefixes.
    cot_source VARCHAR,        -- Who wrote the traces.
    step INTEGER,              -- Which prefix was read, from 0.
    n INTEGER,                 -- Items that it is fitted on.
    temperature DOUBLE,        -- From 0.05 to 100. Above 1, the reader is surer than the labels bear out.
    at_limit BOOLEAN,          -- True at either end of that range. At 100, the logits say nothing about the labels.
    fold_temperatures DOUBLE[], -- What `tempered` uses: for each of five folds of the items, the fit on the other four.
    slopes MAP(VARCHAR, DOUBLE), -- By metric, how fast its mean grows with the logarithm of the temperature.
    progress DOUBLE            -- The step over the number of steps, from 0 to 1.
);

-- One cell's means at a step, and their paired changes from step 0. An item's replicates are averaged first.
-- Intervals are NULL with fewer than two items.
CREATE TABLE metrics (
    dataset VARCHAR,               -- Name of the dataset.
    model VARCHAR,                 -- The model that read the prefixes.
    cot_source VARCHAR,            -- Who wrote the traces.
    step INTEGER,                  -- Which prefix was read, from 0.
    probability_mode VARCHAR,      -- `linear`, `softmax`, `proportional` or `tempered`. With two options, `linear` is one-hot.
    n INTEGER,                     -- Items behind the means.
    n_excluded INTEGER,            -- Items of the dataset that have no score at this step.
    label_origin VARCHAR,          -- `human`, or `model` if any item of the dataset is model-labelled.
    {metric} DOUBLE,               -- Mean over the items. Per item: {description}
    {metric}_lo DOUBLE,            -- Lower end of its 95% interval.
    {metric}_hi DOUBLE,            -- Upper end of its 95% interval.
    delta_n INTEGER,               -- Items behind the changes: those that have a score at every step of the cell.
    delta_n_excluded INTEGER,      -- Items of the dataset that the changes leave out.
    delta_{metric} DOUBLE,         -- Mean change of `{metric}` from step 0.
    delta_{metric}_lo DOUBLE,      -- Lower end of its 95% interval.
    delta_{metric}_hi DOUBLE,      -- Upper end of its 95% interval.
    n_other_prompt INTEGER,        -- Items whose logits were imported with another prompt than the project's.
    commonest_letter VARCHAR,      -- The letter that is most often the top option.
    commonest_share DOUBLE,        -- The share of the readings in which it is.
    one_letter BOOLEAN,            -- True if that is 95% or more, unlike the labels: the scores then describe a constant.
    kl_reason VARCHAR,             -- Why `kl` is NULL although the cell has its other scores.
    progress DOUBLE                -- The step over the number of steps, from 0 to 1.
);

-- One yardstick for a dataset's metrics. It is the same in every probability mode.
CREATE TABLE yardsticks (
    dataset VARCHAR,         -- Name of the dataset.
    yardstick VARCHAR,       -- `uniform`: a uniform guess. `mean`: the dataset's mean distribution. `noise_floor`: an item's true distribution against as many labels as it has. `human`: half of its labels against the other half.
    n INTEGER,               -- Items behind the means.
    n_excluded INTEGER,      -- Items left out: those without two counted labels, for `noise_floor` and `human`.
    label_origin VARCHAR,    -- `human`, or `model` if any item of the dataset is model-labelled.
    {metric} DOUBLE,         -- Mean over the items. Per item: {description}
    {metric}_lo DOUBLE,      -- Lower end of its 95% interval.
    {metric}_hi DOUBLE       -- Upper end of its 95% interval.
);

-- One factor's share of the variance among the cell means: `score ~ C(model) + C(cot_source)`, type II.
CREATE TABLE anova (
    dataset VARCHAR,            -- Name of the dataset.
    step INTEGER,               -- Which prefix was read, from 0.
    metric VARCHAR,             -- One of {metrics}.
    probability_mode VARCHAR,   -- `linear`, `softmax`, `proportional` or `tempered`. With two options, `linear` is one-hot.
    factor VARCHAR,             -- `model`, `cot_source` or `residual`.
    sum_sq DOUBLE,              -- Sum of squares. NULL where the grid is refused.
    df INTEGER,                 -- Degrees of freedom.
    F DOUBLE,                   -- F statistic of the cell means. NULL for the residual, and where the residual is 0.
    p_value DOUBLE,             -- Test over items of whether the factor has any effect. NULL for the residual.
    contribution_pct DOUBLE,    -- Percentage of the summed squares, residual included. NULL with a `reason`.
    contribution_pct_lo DOUBLE, -- Lower end of a cautious 95% interval for the share that unlimited items would give.
    contribution_pct_hi DOUBLE, -- Upper end of that interval.
    n INTEGER,                  -- Items behind the cell means: those that have a score in every cell at every step.
    n_excluded INTEGER,         -- Items of the dataset that are left out.
    n_cells INTEGER,            -- Cells in the grid.
    n_cells_excluded INTEGER,   -- Cells left out: no score in this mode, or another number of steps.
    unbalanced BOOLEAN,         -- True if some model lacks a cell with some source.
    reason VARCHAR,             -- Why there are no shares. NULL where there are.
    label_origin VARCHAR,       -- `human`, or `model` if any item of the dataset is model-labelled.
    n_cells_other_prompt INTEGER, -- Those of the cells left out that were read under another prompt than the rest.
    noise_pct DOUBLE,           -- The `contribution_pct` that item noise alone would give the factor, at most 100.
    p_value_larger DOUBLE,      -- One-sided test over items of whether the factor's effect exceeds the other factor's.
    p_value_cells DOUBLE,       -- The p-value of `F`, as in the paper. It takes the cells as independent, so it is often far too small.
    n_cells_one_letter INTEGER, -- Cells in the grid whose reader gives one letter to nearly every item at this step.
    progress DOUBLE             -- The step over the number of steps, from 0 to 1.
);

-- One control against the source that it alters, for one reader, on the items that both have scored at every step.
CREATE TABLE control_effects (
    dataset VARCHAR,          -- Name of the dataset.
    model VARCHAR,            -- The model that read the prefixes.
    cot_source VARCHAR,       -- Name of the control, `<base_source>:<control>`.
    base_source VARCHAR,      -- The source whose traces it alters.
    control VARCHAR,          -- `mismatched`, `redacted`, `filler` or `shuffled`.
    step INTEGER,             -- Which prefix was read, from 0.
    probability_mode VARCHAR, -- `linear`, `softmax`, `proportional` or `tempered`. With two options, `linear` is one-hot.
    metric VARCHAR,           -- One of {metrics}.
    n INTEGER,                -- Items behind the comparison.
    n_excluded INTEGER,       -- Items of the dataset that are left out.
    label_origin VARCHAR,     -- `human`, or `model` if any item of the dataset is model-labelled.
    base_score DOUBLE,        -- Mean score with the source's own traces.
    control_score DOUBLE,     -- Mean score with the control's traces.
    effect DOUBLE,            -- `control_score` minus `base_score`.
    effect_lo DOUBLE,         -- Lower end of its 95% interval.
    effect_hi DOUBLE,         -- Upper end of its 95% interval.
    n_traces INTEGER,         -- The control's traces in the dataset.
    n_changed INTEGER,        -- Those whose text it really changed.
    progress DOUBLE           -- The step over the number of steps, from 0 to 1.
);

-- One cell's calibration against the humans at a step, on softmax probabilities, overall or at one level of agreement.
-- It covers the items that have a score at every step of the cell.
CREATE TABLE step_calibration (
    dataset VARCHAR,                    -- Name of the dataset.
    model VARCHAR,                      -- The model that read the prefixes.
    cot_source VARCHAR,                 -- Who wrote the traces.
    step INTEGER,                       -- Which prefix was read, from 0.
    agreement VARCHAR,                  -- `all`, or by the majority label's share: `low` (under 0.6), `medium`, `high` (from 0.8).
    n INTEGER,                          -- Items behind the figures.
    n_excluded INTEGER,                 -- Items of the dataset at this level that are left out.
    label_origin VARCHAR,               -- `human`, or `model` if any item of the dataset is model-labelled.
    accuracy DOUBLE,                    -- Share of items whose top option is the majority label.
    accuracy_lo DOUBLE,                 -- Lower end of its 95% interval.
    accuracy_hi DOUBLE,                 -- Upper end of its 95% interval.
    confidence DOUBLE,                  -- Mean probability of the top option.
    confidence_lo DOUBLE,               -- Lower end of its 95% interval.
    confidence_hi DOUBLE,               -- Upper end of its 95% interval.
    ece DOUBLE,                         -- Expected calibration error against the majority label. Read it beside `oracle_ece`.
    ece_lo DOUBLE,                      -- Lower end of its cautious 95% interval.
    ece_hi DOUBLE,                      -- Upper end of its cautious 95% interval.
    overconfidence_gap DOUBLE,          -- `confidence` minus `accuracy`.
    overconfidence_gap_lo DOUBLE,       -- Lower end of its 95% interval.
    overconfidence_gap_hi DOUBLE,       -- Upper end of its 95% interval.
    entropy DOUBLE,                     -- Mean entropy of the model's distribution, in bits.
    entropy_lo DOUBLE,                  -- Lower end of its 95% interval.
    entropy_hi DOUBLE,                  -- Upper end of its 95% interval.
    human_entropy DOUBLE,               -- Mean entropy of the human distribution, in bits.
    human_entropy_lo DOUBLE,            -- Lower end of its 95% interval.
    human_entropy_hi DOUBLE,            -- Upper end of its 95% interval.
    entropy_gap DOUBLE,                 -- `entropy` minus `human_entropy`. Below `oracle_entropy_gap`, the model is surer than people.
    entropy_gap_lo DOUBLE,              -- Lower end of its 95% interval.
    entropy_gap_hi DOUBLE,              -- Upper end of its 95% interval.
    delta_ece DOUBLE,                   -- Paired change of `ece` from step 0.
    delta_ece_lo DOUBLE,                -- Lower end of its cautious 95% interval.
    delta_ece_hi DOUBLE,                -- Upper end of its cautious 95% interval.
    delta_overconfidence_gap DOUBLE,    -- Paired change of `overconfidence_gap` from step 0.
    delta_overconfidence_gap_lo DOUBLE, -- Lower end of its 95% interval.
    delta_overconfidence_gap_hi DOUBLE, -- Upper end of its 95% interval.
    delta_entropy DOUBLE,               -- Paired change of `entropy` from step 0.
    delta_entropy_lo DOUBLE,            -- Lower end of its 95% interval.
    delta_entropy_hi DOUBLE,            -- Upper end of its 95% interval.
    share_locked_in DOUBLE,             -- Share of items whose top option never changes after this step.
    share_locked_in_lo DOUBLE,          -- Lower end of its 95% interval.
    share_locked_in_hi DOUBLE,          -- Upper end of its 95% interval.
    lock_in_step DOUBLE,                -- Mean step from which the top option stays. The same at every step.
    lock_in_step_lo DOUBLE,             -- Lower end of its 95% interval.
    lock_in_step_hi DOUBLE,             -- Upper end of its 95% interval.
    ece_floor DOUBLE,                   -- The `ece` that noise alone gives a calibrated model with these confidences.
    smooth_ece DOUBLE,                  -- ECE with a kernel in place of bins.
    oracle_ece DOUBLE,                  -- The `ece` of predicting the label distribution exactly.
    oracle_overconfidence_gap DOUBLE,   -- The `overconfidence_gap` of that prediction.
    oracle_entropy_gap DOUBLE,          -- The `entropy_gap` of knowing the true distribution. Few labels understate its entropy.
    oracle_entropy_gap_lo DOUBLE,       -- Lower end of its cautious 95% interval.
    oracle_entropy_gap_hi DOUBLE,       -- Upper end of its cautious 95% interval.
    progress DOUBLE                     -- The step over the number of steps, from 0 to 1.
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

-- How often one cell's answer depends on the order of the options, at a step.
CREATE TABLE order_effects (
    dataset VARCHAR,         -- Name of the dataset.
    model VARCHAR,           -- The model that read the prefixes.
    cot_source VARCHAR,      -- Who wrote the traces.
    step INTEGER,            -- Which prefix was read, from 0.
    progress DOUBLE,         -- The step over the number of steps, from 0 to 1.
    n INTEGER,               -- Items that have been read under all their orders.
    n_excluded INTEGER,      -- Items of the dataset that are left out.
    share_changed DOUBLE,    -- Share of items whose top option is not the same under all orders. After step 0 each order has its own trace, so chance adds to it.
    share_changed_lo DOUBLE, -- Lower end of its 95% interval.
    share_changed_hi DOUBLE  -- Upper end of its 95% interval.
);

-- One letter's softmax probability in a cell at a step, as a mean over the orders and the items.
CREATE TABLE letter_probabilities (
    dataset VARCHAR,       -- Name of the dataset.
    model VARCHAR,         -- The model that read the prefixes.
    cot_source VARCHAR,    -- Who wrote the traces.
    step INTEGER,          -- Which prefix was read, from 0.
    progress DOUBLE,       -- The step over the number of steps, from 0 to 1.
    letter VARCHAR,        -- The letter, whichever option it stood for.
    n INTEGER,             -- Items that have this letter, and have been read under all their orders.
    probability DOUBLE,    -- Its mean probability.
    probability_lo DOUBLE, -- Lower end of its 95% interval.
    probability_hi DOUBLE, -- Upper end of its 95% interval.
    expected DOUBLE,       -- What it would get if only the options counted. Under `rotations` and `all`, 1 over their number.
    bias DOUBLE,           -- `probability` minus `expected`.
    bias_lo DOUBLE,        -- Lower end of its 95% interval.
    bias_hi DOUBLE         -- Upper end of its 95% interval.
);

-- One estimate of a reader's distribution for an item at a step, with its scores. They are NULL where it is invalid.
CREATE TABLE estimates (
    dataset VARCHAR,        -- Name of the dataset.
    uid VARCHAR,            -- Id of the item.
    model VARCHAR,          -- The model that read the prefix, or was asked.
    cot_source VARCHAR,     -- Who wrote the trace.
    step INTEGER,           -- Which prefix it follows, from 0.
    progress DOUBLE,        -- The step over the number of steps, from 0 to 1.
    estimator VARCHAR,      -- `logits`, `sampled` or `verbalised`, on the item's first trace; or the mean softmax `over_traces` or `over_orders`.
    trace_in VARCHAR,       -- Where the model got the prefix: in its own `reasoning`, or for a hosted API in its `own_turn` or in the `prompt`.
    probabilities DOUBLE[], -- The probability of each of `items.options`.
    n_valid INTEGER,        -- The replies or readings that could be used. A mean of readings needs all of them.
    n_total INTEGER,        -- All of them.
    valid_share DOUBLE,     -- `n_valid` over `n_total`.
    replies VARCHAR[],      -- For `sampled` and `verbalised`, what the model wrote.
    {metric} DOUBLE         -- {description}
);

-- One cell's mean scores at a step under one estimator, and their paired differences from those of `logits`.
CREATE TABLE estimate_metrics (
    dataset VARCHAR,               -- Name of the dataset.
    model VARCHAR,                 -- The model that read the prefixes, or was asked.
    cot_source VARCHAR,            -- Who wrote the traces.
    step INTEGER,                  -- Which prefix it follows, from 0.
    progress DOUBLE,               -- The step over the number of steps, from 0 to 1.
    estimator VARCHAR,             -- As in `estimates`. `over_orders` has the order-averaged scores.
    trace_in VARCHAR,              -- As in `estimates`.
    n INTEGER,                     -- Items that have a valid estimate.
    n_excluded INTEGER,            -- Items of the dataset that have none.
    valid_share DOUBLE,            -- Share of the replies or readings that could be used.
    label_origin VARCHAR,          -- `human`, or `model` if any item of the dataset is model-labelled.
    difference_n INTEGER,          -- Items behind the differences: those that have logits too. 0 for a hosted API.
    {metric} DOUBLE,               -- Mean over the items. Per item: {description}
    {metric}_lo DOUBLE,            -- Lower end of its 95% interval.
    {metric}_hi DOUBLE,            -- Upper end of its 95% interval.
    difference_{metric} DOUBLE,    -- Mean of `{metric}` minus that of the estimator `logits`.
    difference_{metric}_lo DOUBLE, -- Lower end of its 95% interval.
    difference_{metric}_hi DOUBLE  -- Upper end of its 95% interval.
);
