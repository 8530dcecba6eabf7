"""Dagster's view of a project: its assets, their record, the jobs, the automation and the UI."""

import warnings

import dagster as dg

# Users can do nothing about these, and the version of Dagster is capped.
warnings.filterwarnings("ignore", category=dg.BetaWarning)
warnings.filterwarnings("ignore", message="Task name 'execute_plan' is already registered")
