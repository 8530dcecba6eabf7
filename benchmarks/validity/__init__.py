"""How often the report is wrong, on synthetic data whose truth is known."""
