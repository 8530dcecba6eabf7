"""`hlv init` and `hlv demo`."""

from argparse import Namespace
from importlib.resources import files
from pathlib import Path
from shlex import quote

import yaml

from hlv_assets.cli.display import heading, say
from hlv_assets.cli.summaries import show_demo
from hlv_assets.engine.presets import PRESETS
from hlv_assets.errors import HlvError
from hlv_assets.files.text import read_text
from hlv_assets.files.write import write_file
from hlv_assets.planning.project import Project
from hlv_assets.planning.tasks import Scope
from hlv_assets.running import run_project
from hlv_assets.store.database import open_published
from hlv_assets.store.layout import Layout


def init(args: Namespace) -> None:
    layout = Layout.find(args.folder or args.project)
    if layout.config.exists():
        raise HlvError(f"{layout.config}: already exists. Edit it, or choose another folder.")
    write_file(layout.config, preset_text(args.preset))
    say(f"Wrote {layout.config}. In that folder, `hlv run --dry-run` shows the work, and `hlv run` does it.")


def demo(args: Namespace) -> None:
    folder = args.folder or args.project or Path("hlv-demo")
    layout, text = Layout.find(folder), preset_text("demo")
    if not layout.config.exists():
        write_file(layout.config, text)
    elif text.splitlines()[0] not in read_text(layout.config):
        raise HlvError(f"{layout.config}: belongs to another project. Give the demo a new folder.")
    project = Project.open(layout.root)
    run_project(project, Scope(), is_command=True)
    with open_published(layout) as con:
        show_demo(con)
    heading("Next")
    say("The demo is far too small for conclusions. To look around:")
    for command in ("explore", "ui", "sql 01_model_or_cot"):
        say(f"  hlv {command} --project {quote(str(folder))}")
    say(f"The report is {folder / layout.report.name}")


def preset_text(name: str) -> str:
    text = (files("hlv_assets.cli") / "templates" / f"{name}.yaml").read_text(encoding="utf-8")
    flow = (yaml.safe_dump(model, default_flow_style=True, sort_keys=False, width=200) for model in PRESETS.values())
    return text.replace(
        "  # PRESETS\n", "".join(f"  {alias}: {model}" for alias, model in zip(PRESETS, flow, strict=True))
    )
