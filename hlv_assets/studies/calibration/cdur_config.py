"""Reads the settings file of the CDUR repository, `config/default_config.yaml`, as settings of this study."""

import logging
import re
from pathlib import Path
from typing import Any

from pydantic import create_model

from hlv_assets.config.loading import load_config
from hlv_assets.config.section import Section, Text
from hlv_assets.errors import HlvError
from hlv_assets.studies.calibration.config import CabstopConfig, CalibrationConfig

log = logging.getLogger(__name__)

_UNUSED = ("models", "budgets", "output")


def _section(*names: str, **more: Any) -> Any:
    """An optional section with some of our own settings, which keep their bounds."""
    ours = {name: (field.annotation, field) for name, field in CalibrationConfig.model_fields.items() if name in names}
    return create_model("CdurSection", __base__=Section, **ours, **more) | None, None  # type: ignore[call-overload]


_CdurConfig: type[Section] = create_model(  # type: ignore[call-overload]
    "CdurConfig",
    __base__=Section,
    elicitation=_section("temperature", "seeds", confidence_follow_up=(Text, "")),
    metrics=_section("ece_bins", "overconfidence_threshold"),
    cabstop=(CabstopConfig | None, None),
    **dict.fromkeys(_UNUSED, (Any, None)),
)


def with_cdur_config(study: dict[str, Any], path: Path) -> dict[str, Any]:
    """The settings of a `calibration` section, with those of the file in their place."""
    given = load_config(path, _CdurConfig).model_dump(exclude_unset=True, exclude_none=True)
    if unused := [name for name in _UNUSED if given.pop(name, None)]:
        log.info(f"{path}: {', '.join(unused)}: not used. --models and --budgets choose the models and the budgets.")
    if not any(given.values()):
        raise HlvError(f"{path}: has no settings under `elicitation`, `cabstop` or `metrics`.")
    found = study | given.get("elicitation", {}) | given.get("metrics", {})
    found["cabstop"] = study.get("cabstop", {}) | given.get("cabstop", {})
    if request := found.pop("confidence_follow_up", "").strip():
        asked = {"confidence_request": request, "confidence_scale": _scale(request, path)}
        found["prompts"] = study.get("prompts", {}) | asked
    return found


def _scale(request: str, path: Path) -> str:
    """The scale on which a bare number is read: the one that a request names, or else CDUR's own."""
    if re.search(r"%|percent|\b100\b", request, re.IGNORECASE):
        return "percent"
    if not re.search(r"\b0(\.0+)?\s*(to|and|[-–,])\s*1(\.0+)?(?!\.?\d)|probability", request, re.IGNORECASE):
        log.warning(
            f"{path}: elicitation.confidence_follow_up names neither 0 to 1 nor 0 to 100. It is read as 0 to 1."
        )
    return "probability"
