"""The questions: generated traps, or those of a file."""
