"""Chat formats, and a local and a server backend behind one protocol."""
