"""A model grades the answers of which the rules are unsure."""
