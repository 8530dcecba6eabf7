"""The local backend against the usual ways to do its job."""
