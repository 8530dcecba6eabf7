"""Importing this does once what every run would do at its start, so that processes forked afterwards need not."""

import pyarrow.dataset  # noqa: F401
import scipy.fft
import scipy.special  # noqa: F401

import hlv_assets.assets.launch  # noqa: F401
from hlv_assets.assets.internals import speed_up_sqlite
from hlv_assets.planning.code_version import code_version
from hlv_assets.planning.graph import ASSETS

speed_up_sqlite()
for _asset in ASSETS:
    code_version(_asset)
