"""Where a trace is cut: into words, sentences and prefixes."""
