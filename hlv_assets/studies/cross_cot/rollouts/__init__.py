"""Which sentence of a trace decides its source's own answer."""
