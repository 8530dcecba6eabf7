"""The HTML report, and its figures and tables as files."""

from hlv_assets.report.export import export_report
from hlv_assets.report.key_plots import key_plot
from hlv_assets.report.page import render_report

__all__ = ["export_report", "key_plot", "render_report"]
