-- What one model said about one word.
CREATE TABLE talks (
    model VARCHAR,   -- The model that talked.
    word VARCHAR,    -- What it talked about.
    n_tokens INTEGER -- Tokens that it wrote.
);

-- All the talk.
CREATE TABLE talk_totals (
    n_tokens INTEGER -- Tokens that all models wrote.
);
