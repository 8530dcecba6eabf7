"""The signals that a model reads after its stored probes."""
