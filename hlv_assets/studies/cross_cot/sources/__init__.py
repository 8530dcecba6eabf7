"""The sources of traces that need no model: imports and people's explanations."""
