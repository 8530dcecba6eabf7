"""Reads `hlv.yaml`, and turns what is wrong with it into one message with the line and the field."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from hlv_assets.config.section import Section
from hlv_assets.errors import HlvError
from hlv_assets.files.text import read_text

MAX_VALUES = 100_000
MAX_DEPTH = 20

S = TypeVar("S", bound=Section)


class _Loader(yaml.SafeLoader):
    """Keeps dates as the text that was typed."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def load_config(path: Path, settings: type[S]) -> S:
    return parse_config(read_text(path), path, settings)


def parse_config(text: str, path: Path, settings: type[S]) -> S:
    """`path` is what errors name."""
    return cast(S, _parsed(text, path, settings))


@lru_cache(maxsize=4)
def _parsed(text: str, path: Path, settings: type[Section]) -> Section:
    """Remembered, since every step and every tick opens the project again."""
    try:
        tree = yaml.compose(text, _Loader)
        _check_tree(tree, path)
        data = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        advice = " Indent with spaces, not tabs." if "'\\t'" in (error.problem or "") else ""
        raise HlvError(f"{path}:{line}: not valid YAML: {error.problem}.{advice}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise HlvError(f"{path}: not valid YAML: {error}") from None
    except RecursionError:
        raise HlvError(f"{path}: nested more than {MAX_DEPTH} levels deep.") from None
    try:
        return settings.model_validate(data)
    except ValidationError as error:
        location, message = explain(error)
        raise HlvError(f"{path}:{_line_of(tree, location)}: {message}") from None


def validated(section: type[S], settings: Mapping[str, Any]) -> S:
    """Settings that come from flags or arguments, and so have no line."""
    try:
        return section.model_validate(settings)
    except ValidationError as error:
        raise HlvError(explain(error)[1]) from None


def explain(error: ValidationError) -> tuple[list[str], str]:
    """The keys that lead to the first problem, and a sentence about it. It never repeats a value that may be a key."""
    location, message = first_problem(error)
    field = f"{'.'.join(location)}: " if location else ""
    return location, f"{field}{message}{'' if message.endswith('?') else '.'}"


def first_problem(error: ValidationError) -> tuple[list[str], str]:
    """The keys that lead to the first problem, and what is wrong there."""
    problem: ErrorDetails = error.errors()[0]
    context = problem.get("ctx", {})
    location = [str(key) for key in problem["loc"] if "[" not in str(key)]
    if "key" in context:
        location.append(str(context["key"]))
    location += context.get("keys", [])
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] in ("model_type", "dict_type"):
        message = "expected settings of the form `name: value`"
    elif problem["type"] in ("float_parsing", "int_parsing") and "," in str(problem["input"]):
        message += ". Write numbers with a decimal point and no thousands separator"
    return location, message


def _check_tree(tree: yaml.Node | None, path: Path) -> None:
    """Refuse a repeated key, which YAML would silently drop, and aliases that multiply without bound."""
    stack: list[tuple[Any, int]] = [(tree, 0)]
    for _ in range(MAX_VALUES):
        if not stack:
            return
        node, depth = stack.pop()
        if depth > MAX_DEPTH:
            raise HlvError(f"{path}:{node.start_mark.line + 1}: nested more than {MAX_DEPTH} levels deep.")
        if isinstance(node, yaml.SequenceNode):
            stack += [(child, depth + 1) for child in node.value]
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, child in node.value:
                if not isinstance(key, yaml.ScalarNode) or key.value in seen:
                    problem = f"'{key.value}' is set twice" if isinstance(key.value, str) else "a key must be a name"
                    raise HlvError(f"{path}:{key.start_mark.line + 1}: {problem}.")
                seen.add(key.value)
                stack.append((child, depth + 1))
    raise HlvError(f"{path}: holds more than {MAX_VALUES:,} values.")


def _line_of(node: yaml.Node | None, location: Sequence[str]) -> int:
    line = 0
    for name in location:
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        if not (found := [(key, child) for key, child in pairs if key.value == name]):
            break
        line, node = found[0][0].start_mark.line, found[0][1]
    return line + 1
