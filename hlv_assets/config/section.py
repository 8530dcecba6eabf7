"""What every section of `hlv.yaml` has in common."""

from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from hlv_assets.errors import suggestion

T = TypeVar("T")

_NUMBERS = (int, int | None, float, float | None)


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
            if isinstance(data[key], bool) and cls.model_fields[key].annotation in _NUMBERS:
                raise PydanticCustomError("not_a_number", "takes a number, not true or false", {"key": key})
        return data


def distinct(values: list[Any]) -> list[Any]:
    """Validate that a list names nothing twice."""
    for index, value in enumerate(values):
        if value in values[:index]:
            raise ValueError(f"{value!r} is listed twice")
    return values


def containing(*fields: str) -> AfterValidator:
    """Marks a template that must have these fields."""

    def check(template: str) -> str:
        if not all(field in template for field in fields):
            raise ValueError(f"must contain {' and '.join(fields)}")
        return template

    return AfterValidator(check)


Text = Annotated[str, Field(min_length=1)]
Distinct = Annotated[list[T], AfterValidator(distinct)]
OneOrMore = Annotated[Distinct[T], BeforeValidator(lambda x: [x] if isinstance(x, str) else [] if x is None else x)]
"""A list, its only entry, or nothing."""
Heading = Annotated[T, BeforeValidator(lambda section: {} if section is None else section)]
"""A section whose heading alone, with nothing under it, takes the defaults."""
Switch = Heading[Annotated[T | None, BeforeValidator(lambda on: None if on is False else {} if on is True else on)]]
"""A section that `true`, or its heading alone, switches on, and `false` off."""
