"""Turns a dataset's file into items."""

from hlv_assets.studies.cross_cot.datasets.load import load_items, read_items

__all__ = ["load_items", "read_items"]
