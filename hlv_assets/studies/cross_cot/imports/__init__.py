"""Traces and logits that were made elsewhere: their files, and how they are stored."""
