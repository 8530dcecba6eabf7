"""Which sentence of a trace moves a reader."""
