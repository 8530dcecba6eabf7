"""The sources of traces that need no model: imports, people's explanations, and controls."""
