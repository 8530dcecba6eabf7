"""Measure what a language model's chain of thought does to its uncertainty."""
