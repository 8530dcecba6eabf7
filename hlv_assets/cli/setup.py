"""`hlv init`."""

from argparse import Namespace
from importlib.resources import files

import yaml

from hlv_assets.cli.display import say
from hlv_assets.engine.presets import PRESETS
from hlv_assets.errors import HlvError
from hlv_assets.files.write import write_file
from hlv_assets.store.layout import Layout


def init(args: Namespace) -> None:
    layout = Layout.find(args.folder or args.project)
    if layout.config.exists():
        raise HlvError(f"{layout.config}: already exists. Edit it, or choose another folder.")
    write_file(layout.config, preset_text(args.preset))
    say(f"Wrote {layout.config}. In that folder, `hlv run --dry-run` shows the work, and `hlv run` does it.")


def template(name: str) -> str:
    return (files("hlv_assets.cli") / "templates" / name).read_text(encoding="utf-8")


def preset_text(name: str) -> str:
    flow = (yaml.safe_dump(model, default_flow_style=True, sort_keys=False, width=200) for model in PRESETS.values())
    return template(f"{name}.yaml").replace(
        "  # PRESETS\n", "".join(f"  {alias}: {model}" for alias, model in zip(PRESETS, flow, strict=True))
    )
