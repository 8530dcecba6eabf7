"""The study's chapter of the report, to which its experiments add their own sections."""
