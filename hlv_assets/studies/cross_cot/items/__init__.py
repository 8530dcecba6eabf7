"""The items: a dataset's file as prompts with options and labels."""
