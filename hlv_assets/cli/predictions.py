"""The arguments about files of predictions, which `hlv score` and `hlv import` share."""

import re
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import yaml

from hlv_assets.errors import HlvError
from hlv_assets.scoring import read_file
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.predictions.fields import Flags
from hlv_assets.studies.cross_cot.predictions.predictors import Predictors, read_predictors


def named_files(arguments: Sequence[str]) -> Iterator[tuple[str | None, Path]]:
    """Each is `NAME=FILE`, or a file alone. A shell expands no `*` after a name, so that is done here."""
    for argument in arguments:
        name, equals, path = argument.partition("=")
        if not (name and equals) or Path(argument).exists():
            yield None, Path(argument)
        else:
            whole = Path(path).expanduser()
            yield from (
                (name, each) for each in ([] if whole.exists() else sorted(whole.parent.glob(whole.name))) or [whole]
            )


def dataset_settings(args: Namespace) -> dict[str, Any]:
    """What `--set` says. Each value but a prompt is read as in hlv.yaml."""
    settings = {}
    for name, _, value in (each.partition("=") for each in args.set):
        try:
            settings[name] = value if name == "prompt" else yaml.safe_load(value)
        except yaml.YAMLError:
            raise HlvError(f"--set {name}: {value} is not a value as hlv.yaml has them, such as [a, b].") from None
    return settings


def flags_of(args: Namespace) -> Flags:
    return Flags(*([name for group in getattr(args, each.name) for name in _listed(group)] for each in fields(Flags)))


def predictors_of(args: Namespace, named: Sequence[tuple[str | None, Path]], items: Sequence[Item]) -> Predictors:
    flags, orders = flags_of(args), dict[str | None, Sequence[str]]()
    for first, *others in args.options:
        own = re.fullmatch(r"([\w.-]+)=(.+)", first)
        orders[own and own[1]] = _listed([own[2] if own else first, *others])
    return read_predictors([read_file(name, path, flags, args.encoding) for name, path in named], items, flags, orders)


def _listed(words: Sequence[str]) -> list[str]:
    """Names with spaces between them, or as one word with commas."""
    return [name.strip() for name in words[0].split(",")] if len(words) == 1 else list(words)
