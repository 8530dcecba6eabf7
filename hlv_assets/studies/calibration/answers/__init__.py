"""Reading the value that a reply gives. `grading.py` is the way in."""
