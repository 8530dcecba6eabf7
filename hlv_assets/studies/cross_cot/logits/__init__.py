"""A reader gives its option logits after growing prefixes of every source's traces."""
