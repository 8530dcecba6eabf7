"""A hint in the prompt points at an option. Does the source follow it, and does its trace say so?"""
