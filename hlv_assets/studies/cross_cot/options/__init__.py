"""An item's options: their names, their order in a prompt, and which one a reply means."""
