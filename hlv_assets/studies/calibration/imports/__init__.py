"""Responses that were collected elsewhere: reading their files, and keeping them in a project."""
