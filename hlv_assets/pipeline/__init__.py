"""A project's work: what is missing, who does it, and the tables that it fills."""
