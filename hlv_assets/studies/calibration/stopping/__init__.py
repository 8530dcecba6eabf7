"""CABStop and the other stopping rules: replayed on stored traces, or live."""
