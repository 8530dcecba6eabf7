-- No model says more than three tokens about a word.
-- Warning: A model talks too much.
SELECT *, format('One says {} tokens.', n_tokens) AS detail FROM talks WHERE n_tokens > 3
