-- The definitions behind the Cross-CoT metrics. They ship in the database, for users' own queries.
-- Distributions and logits are lists with one value per option. DuckDB 1.0 must run them, so they use no `if`.

CREATE MACRO is_scorable(logits, n_options) AS
    coalesce(len(logits) = n_options AND list_count(logits) = n_options AND isfinite(list_sum(logits)), false);

-- Macros repeat their arguments, and a lambda computes what it holds once per option. The macros that the tables are
-- built with therefore take columns, and totals and extremes come from the query's previous stage.
CREATE MACRO shares(masses, total) AS list_transform(masses, lambda mass: mass / total);

-- What each probability mode divides by its sum.
CREATE MACRO softmax_masses(logits, highest) AS list_transform(logits, lambda logit: exp(logit - highest));

CREATE MACRO tempered_masses(logits, highest, temperature) AS
    CASE WHEN temperature > 0 THEN list_transform(logits, lambda logit: exp((logit - highest) / temperature)) END;

CREATE MACRO linear_masses(logits, lowest, highest) AS
    list_transform(logits, lambda logit: CASE WHEN lowest = highest THEN 1 ELSE logit - lowest END);

CREATE MACRO proportional_masses(logits, lowest, raw) AS CASE WHEN raw AND lowest > 0 THEN logits END;

-- An imported probability of 0 has the logit -750, whose exponential is exactly 0. No temperature can be fitted to
-- that, so a cell that has one is tempered from log(p + 0.01).
CREATE MACRO has_zero(logits) AS list_contains(logits, -750);

CREATE MACRO smoothed(logits, is_needed) AS
    CASE WHEN is_needed THEN list_transform(logits, lambda logit: ln(exp(logit) + 0.01)) ELSE logits END;

-- The first wins a tie.
CREATE MACRO top_option(xs) AS list_position(xs, list_max(xs));

-- Smaller values minus larger ones: twice the average rank, less its mean.
CREATE MACRO centred_ranks(xs) AS list_transform(
    xs, lambda own: (len(list_filter(xs, lambda other: other < own)) - len(list_filter(xs, lambda other: other > own)))::DOUBLE
);

CREATE MACRO rank_correlation(a, b) AS
    coalesce(list_dot_product(a, b) / nullif(sqrt(list_dot_product(a, a) * list_dot_product(b, b)), 0), 0);

-- Halving x + y instead of doubling x would turn the smallest doubles into a division by 0.
CREATE MACRO js_term(x, y) AS CASE WHEN x > 0 THEN x * ln(2 * x / (x + y)) ELSE 0 END;

-- Rounding can leave the divergence of near-equal distributions just under 0.
CREATE MACRO js_divergence(p, q) AS CASE WHEN p IS NOT NULL AND q IS NOT NULL THEN greatest(
    list_sum(list_transform(p, lambda share, place: js_term(share, q[place]) + js_term(q[place], share))) / 2, 0
) END;

CREATE MACRO js_distance(divergence) AS sqrt(divergence / ln(2));

CREATE MACRO tvd(p, q) AS list_sum(list_transform(p, lambda share, place: abs(share - q[place]))) / 2;

CREATE MACRO entropy_bits(p) AS
    list_sum(list_transform(p, lambda share: CASE WHEN share > 0 THEN -share * log2(share) ELSE 0 END));

-- From the labels `q` to the prediction `p`, in nats. NULL where it is infinite.
CREATE MACRO kl(p, q) AS nullif(list_sum(list_transform(p, lambda share, place:
    CASE WHEN q[place] = 0 THEN 0 WHEN share > 0 THEN q[place] * (ln(q[place]) - ln(share)) ELSE 'inf'::DOUBLE END
)), 'inf'::DOUBLE);

-- For options that are in the order of their scale, one unit apart.
CREATE MACRO wasserstein(p, q) AS
    list_sum(list_transform(p, lambda share, place: abs(list_sum(p[1:place]) - list_sum(q[1:place]))));

-- The same figures in one call each, for queries by hand.
CREATE MACRO mode_masses(logits, mode) AS CASE
    WHEN mode NOT IN ('linear', 'softmax', 'proportional')
        THEN error('the mode is linear, softmax or proportional. item_metrics has the tempered probabilities')
    WHEN NOT is_scorable(logits, len(logits)) THEN NULL
    WHEN mode = 'linear' THEN linear_masses(logits, list_min(logits), list_max(logits))
    WHEN mode = 'softmax' THEN softmax_masses(logits, list_max(logits))
    ELSE proportional_masses(logits, list_min(logits), true)
END;

CREATE MACRO probabilities(logits, mode) AS shares(mode_masses(logits, mode), list_sum(mode_masses(logits, mode)));

CREATE MACRO accuracy(p, q) AS (top_option(p) = top_option(q))::DOUBLE;

CREATE MACRO jsd(p, q) AS js_distance(js_divergence(p, q));

CREATE MACRO entce(p, q) AS abs(entropy_bits(p) - entropy_bits(q)) * ln(2);

CREATE MACRO rank_match(p, q) AS (list_grade_up(p) = list_grade_up(q))::DOUBLE;

CREATE MACRO spearman(p, q) AS
    CASE WHEN p IS NOT NULL AND q IS NOT NULL THEN rank_correlation(centred_ranks(p), centred_ranks(q)) END;
