"""Finds the functions that `cross_cot.controls` names, and the model that each rewrite asks."""

from dataclasses import replace
from typing import Annotated, cast

from pydantic import Field

from hlv_assets.config.affects import Affects
from hlv_assets.errors import HlvError, suggestion
from hlv_assets.studies.cross_cot.choices import BUILT_IN_CONTROLS
from hlv_assets.studies.cross_cot.config import CrossCotConfig
from hlv_assets.studies.cross_cot.controls.built_in import built_in_controls
from hlv_assets.studies.cross_cot.controls.control import Control
from hlv_assets.studies.cross_cot.controls.rewrites import built_in_rewrites
from hlv_assets.studies.cross_cot.plan import CrossCotPlan


class ControlSettings(CrossCotConfig):
    editor: Annotated[str, Affects()] = Field(
        "editor",
        description="The model that `paraphrased` and `mistaken` ask, as does a rewrite of yours with no `by`.",
    )


def own_controls(plan: CrossCotPlan) -> dict[str, Control]:
    """The extensions' controls and rewrites. One may take the place of a built-in rewrite."""
    found: dict[str, Control] = {}
    for defined in plan.extensions.find(Control):
        if (name := defined.value.name) in (*found, *BUILT_IN_CONTROLS):
            raise HlvError(f"{defined.path}: a control is already named '{name}'. Choose another name.")
        found[name] = replace(defined.value, version=defined.digest)
    return found


def listed_controls(plan: CrossCotPlan) -> dict[str, Control]:
    """Each rewrite comes with its `by`. The extensions are run only for a name that they may define."""
    config, path = cast(ControlSettings, plan.config), plan.project.layout.config
    known = {each.name: each for each in (*built_in_controls(config), *built_in_rewrites(config.seed))}
    known |= {} if set(config.controls) <= set(BUILT_IN_CONTROLS) else own_controls(plan)
    listed, models = {}, plan.settings.models
    for name in config.controls:
        if name not in known:
            raise HlvError(
                f"{path}: cross_cot.controls: '{name}' is not built in, and none of the `extensions` defines it. "
                f"{suggestion(name, known)}"
            )
        control = known[name]
        editor = (control.by or config.editor) if control.is_rewrite else None
        if editor is not None and editor not in models:
            remedy = "Change its `by`" if control.by else "Name one in `cross_cot.editor`"
            raise HlvError(
                f"{path}: cross_cot.controls: `{name}` asks the model '{editor}', and there is none of that name. "
                f"{remedy}. {suggestion(editor, models)}"
            )
        listed[name] = replace(control, by=editor)
    return listed
