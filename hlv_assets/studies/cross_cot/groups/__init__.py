"""Which group of annotators a reader matches best."""
