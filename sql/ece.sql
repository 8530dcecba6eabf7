-- The equal-width bin of a confidence in [0, 1], from 0. Bins are [lo, hi), and the last one is closed.
-- An edge is the double nearest to i / n_bins, so 0.29 opens bin 29 of 100, although 0.29 * 100 falls short of 29.
-- The product therefore only finds the nearest edge, and a comparison with that edge decides.
CREATE MACRO confidence_bin(confidence, n_bins) AS (
    round(confidence::DOUBLE * n_bins)
    - (confidence::DOUBLE < round(confidence::DOUBLE * n_bins) / n_bins OR confidence::DOUBLE >= 1)::INTEGER
)::INTEGER;
