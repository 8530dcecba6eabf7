"""The statistics that the study's parts share: scores, and their means with intervals."""
