"""Reading the value that a reply gives. `calibration.grading` is the way in."""
