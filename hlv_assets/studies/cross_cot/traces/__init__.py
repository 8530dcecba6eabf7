"""A source reasons about items."""
