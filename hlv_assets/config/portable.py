"""The settings that may pass from one person to another, picked from validated values by an allow-list."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from hlv_assets.config.launch import as_words, shareable_args
from hlv_assets.config.root import Config
from hlv_assets.config.secrets import masked, masked_url

Allowed: TypeAlias = "Mapping[str, Allowed | Callable[[Any], Any] | None]"
"""For each setting that may pass: None if it passes whole, the allow-list of its section, or what cleans its value."""

_LAUNCH: Allowed = {"weights": None, "timeout": None, "args": lambda args: shareable_args(as_words(_as_text(args)))}
_SERVER: Allowed = {
    **dict.fromkeys(("kind", "model", "label", "concurrency", "timeout", "retries", "read_locally")),
    "url": masked_url,
    "extra_body": masked,
    "launch": _LAUNCH,
}
_MODEL: Allowed = {
    **dict.fromkeys(("checkpoint", "revision", "dtype", "context_length", "sampling", "option_token_ids")),
    **dict.fromkeys(("system_prompt", "template_args", "template", "markers")),
    **dict.fromkeys(("device_map", "gpus", "replicas", "batch_tokens", "batch_size")),
    "server": _SERVER,
}
_OWN_MODEL: Allowed = {**_MODEL, "trust_remote_code": None, "server": {**_SERVER, "api_key_env": None}}


def portable(config: Config, *, is_own: bool) -> tuple[dict[str, Any], list[str]]:
    """The written settings without keys or what describes one machine, and the dotted names of those left out.

    Unless they are the user's own, they also lose all that would run their author's code or send them a key.
    """
    studies = dict.fromkeys(type(config).model_fields.keys() - Config.model_fields.keys())
    overlay: Allowed = {"models": {"*": _OWN_MODEL if is_own else _MODEL}, **studies}
    allowed = {**overlay, "bootstrap": None, "variants": {"*": overlay}} | ({"extensions": None} if is_own else {})
    left_out: list[str] = []
    return _picked(
        config.model_dump(mode="json", exclude_unset=True, exclude_none=True), allowed, "", left_out
    ), left_out


def _picked(settings: Any, allowed: Allowed, path: str, left_out: list[str]) -> Any:
    """`*` allows every name. A section may also be null in a variant, and a model just its checkpoint."""
    if not isinstance(settings, dict):
        return settings
    kept = {}
    for name, value in settings.items():
        if "*" not in allowed and name not in allowed:
            left_out += [f"{path}{name}"] if value else []
        elif (rule := allowed.get("*", allowed.get(name))) is None or value is None:
            kept[name] = value
        else:
            kept[name] = rule(value) if callable(rule) else _picked(value, rule, f"{path}{name}.", left_out)
    return kept


def _as_text(args: str | list[Any]) -> str | list[str]:
    """A variant's flags are as YAML read them, numbers included."""
    return args if isinstance(args, str) else list(map(str, args))
