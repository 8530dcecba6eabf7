"""Dagster's entry point: the definitions of the project in `HLV_PROJECT`, or else in the working directory."""

from hlv_assets.assets.automation import wire
from hlv_assets.store.layout import Layout

defs = wire(Layout.find())
