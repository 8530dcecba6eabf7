"""A model reasons about each question, and is probed for its answer and its confidence on the way."""
