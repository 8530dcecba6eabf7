"""What every section of `hlv.yaml` has in common."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic_core import PydanticCustomError

from hlv_assets.errors import suggestion


class Section(BaseModel):
    """Settings that refuse an unknown key and suggest the near one. Each field's description is its manual."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if data is None:
            return {}
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                hint = suggestion(str(key), cls.model_fields)
                raise PydanticCustomError("unknown_key", "unknown setting. {hint}", {"key": key, "hint": hint})
            if isinstance(data[key], bool) and cls.model_fields[key].annotation in (
                int,
                int | None,
                float,
                float | None,
            ):
                raise PydanticCustomError("not_a_number", "takes a number, not true or false", {"key": key})
        return data


def present_if_empty(section: Any) -> Any:
    """A validator for sections whose heading alone, with nothing under it, switches something on."""
    return {} if section is None else section


def distinct(values: list[Any]) -> list[Any]:
    """Validate that a list names nothing twice."""
    for index, value in enumerate(values):
        if value in values[:index]:
            raise ValueError(f"{value!r} is listed twice")
    return values


def true_takes_the_defaults(section: Any) -> Any:
    """A validator for sections that `true`, or their heading alone, switches on, and `false` off."""
    if section is False:
        return None
    return {} if section is None or section is True else section
