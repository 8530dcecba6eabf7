"""What the order of the options does to a reader."""
