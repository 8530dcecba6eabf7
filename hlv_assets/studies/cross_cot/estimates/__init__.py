"""Estimators: other ways than one trace's logits to get a distribution over an item's options from a model."""
