"""The Cross-CoT study: every model reads prefixes of every model's traces."""
