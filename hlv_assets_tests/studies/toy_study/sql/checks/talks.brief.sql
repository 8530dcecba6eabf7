-- No model says more than three tokens about a word.
-- Warning: A model talks too much.
FROM talks WHERE n_tokens > 3
