"""Checks and times the local engine on random weights in the shapes of the presets."""
