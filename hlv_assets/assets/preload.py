"""Importing this does once what every run would do at its start, so that processes forked afterwards need not."""

import dagster._core.storage.event_log.sqlite.sqlite_event_log
import dagster._core.storage.runs.sqlite.sqlite_run_storage  # noqa: F401
import scipy.fft
import scipy.special  # noqa: F401

import hlv_assets.assets.wiring  # noqa: F401
from hlv_assets.planning.code_version import code_version
from hlv_assets.planning.graph import ASSETS

for _asset in ASSETS:
    code_version(_asset)
