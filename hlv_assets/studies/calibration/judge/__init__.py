"""A model grades open answers in place of the rules."""
