"""Compares a project's settings with what it has stored: what is missing or stale, why, and what it costs."""
