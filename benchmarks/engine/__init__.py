"""The local backend against the usual ways to do its job."""

from hlv_assets.engine.devices import share_the_cpu

share_the_cpu()
