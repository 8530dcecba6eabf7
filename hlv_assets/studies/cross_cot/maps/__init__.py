"""Fitted maps that bring readings closer to the labels, and soft labels for the items that have none."""
