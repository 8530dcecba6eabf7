"""Controls and rewrites: altered traces that test what a reader really follows."""
