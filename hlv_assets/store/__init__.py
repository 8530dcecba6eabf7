"""Shards, fingerprints and publishing."""
