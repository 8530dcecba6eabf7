"""The study's chapter of the report."""
