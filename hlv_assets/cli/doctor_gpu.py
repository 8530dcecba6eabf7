"""`hlv doctor --gpu`: checks and times our engine on this machine's GPUs, with each model's own weights."""

import platform
import threading

from hlv_assets import __version__
from hlv_assets.cli.display import say, show_facts
from hlv_assets.engine.devices import share_the_cpu, visible_gpus
from hlv_assets.engine.model import settled_format
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.errors import HlvError
from hlv_assets.execution.dispatch import in_model_process
from hlv_assets.planning.project import Project
from hlv_assets.work.models.identity import copies, identify, pin


def check_gpus(projects: dict[str, Project]) -> int:
    """Check each model in the variant that defines it. All is printed as one block, to paste into a bug report."""
    found = {alias: _try(project, alias) for alias, project in projects.items()}
    say(f"```\nhlv-assets {__version__}, Python {platform.python_version()}, {platform.platform()}")
    for alias, (_, facts) in found.items():
        say(f"\n{alias}")
        show_facts(facts)
    say("```")
    if failed := [alias for alias, (passed, _) in found.items() if not passed]:
        say(f"Failed: {', '.join(failed)}. For a bug report, paste the block above.")
    return 1 if failed else 0


def _try(project: Project, alias: str) -> tuple[bool, dict[str, str]]:
    config = project.config.models[alias].reader
    if config.server:
        return True, {"not checked": "a server runs it, and `hlv doctor` without --gpu tries that"}
    if config.gpus and not visible_gpus():
        return False, {"failed": "this machine shows no GPU. Start this in a job that has one, or set `gpus: 0`"}
    try:
        copies(alias, config)  # It refuses more GPUs than there are, for which a lease would wait for ever.
        pin(project, alias, runs_here=False).check_files()
        spec = identify(project, alias, reading=True).spec(project.layout.root)
        return in_model_process(project, alias, config, alias, threading.Event(), _check, spec)
    except HlvError as error:
        return False, {"failed": str(error)}


def _check(spec: ModelSpec) -> tuple[bool, dict[str, str]]:
    share_the_cpu()
    from hlv_assets.engine.local import LocalEngine, checkup

    return checkup.check_up(LocalEngine.load(spec, settled_format(spec)))
