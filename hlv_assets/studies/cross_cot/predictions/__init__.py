"""Predictions that were made elsewhere: reading their files, and scoring them without a project."""
