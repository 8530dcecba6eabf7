"""The decorators `control` and `rewrite`, which make a function a source of altered traces."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, TypeAlias, overload

from hlv_assets.errors import HlvError
from hlv_assets.extensions import explain_failure
from hlv_assets.studies.cross_cot.item import Item

Ask: TypeAlias = Callable[[str], str]
ControlFunction: TypeAlias = Callable[[str, Item, Random], str]
RewriteFunction: TypeAlias = Callable[[str, Item, Ask], str]


class NoRewriteError(Exception):
    """A trace could not be rewritten. Its one argument is the finish reason under which that is counted."""


@dataclass(frozen=True)
class Control:
    """A function that alters a trace.

    is_rewrite:  whether it asks a model: the one named `by`, or else `cross_cot.editor`.
    is_start:    whether it gives only the start of a trace, which the source then finishes.
    version:     stands for its code, and for any settings that it holds.
    """

    name: str
    label: str
    function: Callable[[str, Item, Any], str]
    is_rewrite: bool = False
    by: str | None = None
    is_start: bool = False
    version: str = ""

    def __call__(self, trace: str, item: Item, tool: Random | Ask) -> str:
        """The function's text. Any fault of it is an error that names the item and the line."""
        try:
            text = self.function(trace, item, tool)
            if not isinstance(text, str):
                raise TypeError(f"it returned {type(text).__name__}, and must return the new text")
        except NoRewriteError:
            raise
        except (Exception, SystemExit) as error:
            explained = explain_failure(error, Path(inspect.getsourcefile(inspect.unwrap(self.function)) or ""))
            explained.args = (f"`{self.name}` failed on {item.label}: {explained}",)
            raise explained from None
        return text


@overload
def control(function: ControlFunction, /) -> Control: ...
@overload
def control(*, label: str | None = None) -> Callable[[ControlFunction], Control]: ...
def control(
    function: ControlFunction | None = None, /, *, label: str | None = None
) -> Control | Callable[[ControlFunction], Control]:
    """In an extension, make a function a control that `cross_cot.controls` can list by its name.

    It takes a trace's text, its `Item` and a seeded `random.Random`, and returns the text that readers get instead.
    """

    def define(function: ControlFunction) -> Control:
        return Control(name := _name_of(function), label or name, function)

    return define if function is None else define(function)


@overload
def rewrite(function: RewriteFunction, /) -> Control: ...
@overload
def rewrite(*, label: str | None = None, by: str | None = None) -> Callable[[RewriteFunction], Control]: ...
def rewrite(
    function: RewriteFunction | None = None, /, *, label: str | None = None, by: str | None = None
) -> Control | Callable[[RewriteFunction], Control]:
    """In an extension, make a function a control that asks a model: the one named `by`, or else `cross_cot.editor`.

    It takes a trace's text, its `Item` and `ask`, which gives that model's reply to a prompt. It returns the new text.
    """

    def define(function: RewriteFunction) -> Control:
        return Control(name := _name_of(function), label or name, function, is_rewrite=True, by=by)

    return define if function is None else define(function)


def _name_of(function: Callable[..., str]) -> str:
    if not inspect.isfunction(function):
        raise HlvError(f"@control and @rewrite take a function, not {function!r}. Give a label as `label=...`.")
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", name := function.__name__):
        raise HlvError(f"'{name}' cannot name a control. Use up to 64 small letters, digits and '_', a letter first.")
    try:
        inspect.signature(function).bind("trace", "item", "random or ask")
    except TypeError:
        raise HlvError(f"`{name}` must take three arguments: the trace, the item, and `random` or `ask`.") from None
    return name
