"""The statistics of the Cross-CoT study: from stored logits to tables with intervals."""
