"""The statistics that the study's parts share."""
