"""The fork server of Dagster's runs. It is named apart from them, so that it can start before Dagster is imported."""

from hlv_assets.execution.processes import ForkServer

RUN_SERVER = ForkServer(("hlv_assets.assets.preload",), "HLV_RUN_FORK_SERVER")
