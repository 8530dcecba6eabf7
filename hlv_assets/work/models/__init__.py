"""Which weights, precision and markers a model's alias stands for."""
