"""Whether a reader's answer depends on the trace."""
