"""One entry of `datasets`: where the items are, and how to read them."""

from itertools import pairwise
from string import Formatter
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from hlv_assets.config.section import Distinct, distinct
from hlv_assets.files.values import parse_number
from hlv_assets.studies.file_settings import FileSettings

MAX_OPTIONS = 26
CHAOSNLI = ("snli", "mnli", "anli")


def canonical_name(name: str) -> str:
    """The name under which a dataset is stored. ChaosNLI's three are known in any letter case."""
    name = name.strip()
    known = {"alphanli": "anli", "αnli": "anli"}.get(name.lower(), name.lower())
    return known if known in CHAOSNLI else name


def template_parts(template: str) -> list[tuple[str, str | None]]:
    """A template as pairs of literal text and the field after it. What stands in braces is only ever a name."""
    advice = "Put only a field's name in braces, and write a literal brace as {{ or }}"
    try:
        parts = list(Formatter().parse(template))
    except ValueError:
        raise ValueError(f"a brace has no partner. {advice}") from None
    for _, name, spec, conversion in parts:
        if name is not None and (not name.strip() or spec or conversion):
            raise ValueError(f"the braces around '{name}' hold no plain name. {advice}")
    return [(literal, name) for literal, name, _, _ in parts]


class DatasetConfig(FileSettings):
    """A dataset of items with soft labels."""

    path: str | None = Field(
        None,
        min_length=1,
        description="A file of records, relative to the project, or `hf://datasets/OWNER/NAME/FILE`. "
        "Without it, `snli`, `mnli` and `anli` download ChaosNLI, and `demo` loads the built-in items.",
    )
    format: Literal["chaosnli", "varierr", "lewidi", "multiple_choice", "table", "demo"] | None = Field(
        None, description="The layout of the records. By default it is told from their fields."
    )
    limit: int | None = Field(
        None,
        ge=1,
        description="A seeded sample of this many labelled items, and as many others. A larger one extends it.",
    )
    seed: int = Field(0, description="Chooses the sample, and the order of shuffled choices.")
    prompt: str | None = Field(
        None,
        min_length=1,
        description="The prompt, with `{name}` for a record's field and `{options}` for the lettered options. "
        "It overrides a record's own `InputQ`.",
    )
    id: str | list[str] | None = Field(
        None, description="The field that identifies an item, or several that do so together. By default `uid` or `id`."
    )
    options: list[str] | dict[str, str] | str | None = Field(
        None,
        description="2 to 26 options: a list of names, a mapping from each label to its wording, or the field that "
        "lists an item's own. Names and wordings may hold `{field}`. By default the field `options` or `choices`, "
        "or else the names that the labels have.",
    )
    label_dist: str | list[str] | None = Field(
        None,
        description="The field that holds the options' shares, or a list of columns, one per option. "
        "By default `label_dist`, `HJD` or `soft_label`.",
    )
    label_counts: str | list[str] | None = Field(
        None,
        description="The field that holds the options' counts, or a list of columns, one per option. "
        "By default `label_counts`, `label_count` or `label_counter`.",
    )
    annotations: str | list[str] | None = Field(
        None,
        description="Wide form: the field that lists an item's raw labels, or a list of columns, one per annotator. "
        "A name may end in `*`. By default `annotations`.",
    )
    label: str | list[str] | None = Field(
        None,
        description="Long form: the field that holds one raw label, or a list of columns with a 1 for each chosen "
        "option. Records with the same id are one item.",
    )
    item_columns: str | list[str] | None = Field(
        None, description="A survey with a row for each person: the columns that are its items. A name may end in `*`."
    )
    annotator: str | None = Field(
        None,
        description="Long form: the field that names the annotator, who may label an item only once. "
        "By default `annotator`, `annotator_id`, `rater_id` or `worker_id`, if there is one.",
    )
    groups: Distinct[str] = Field(
        [], description="Long form: the fields that sort annotators into groups, such as `[race, gender]`."
    )
    cuts: list[str] | None = Field(
        None,
        description="For raw labels that are ratings: the options from low to high, with a cut between each two, as in "
        "`[rude, -10, neutral, 10, polite]`. A rating at a cut goes to the option above it.",
    )
    label_origin: Literal["human", "model"] | None = Field(
        None, description="Who gave the labels. By default a record's own `label_origin`, or else `human`."
    )
    ordinal: bool = Field(
        False, description="The options are points of a scale, in the order listed. This adds the metric `wasserstein`."
    )

    @field_validator("options", mode="before")
    @classmethod
    def _refuse_booleans(cls, options: Any) -> Any:
        names = [*options, *options.values()] if isinstance(options, dict) else options
        if isinstance(names, list) and any(isinstance(name, bool) for name in names):
            raise ValueError("YAML reads yes, no, true and false as booleans. Put such options in quotes")
        return options

    @field_validator("options")
    @classmethod
    def _check_options(cls, options: Any) -> Any:
        if isinstance(options, list | dict):
            if not 2 <= len(options) <= MAX_OPTIONS:
                raise ValueError(f"give 2 to {MAX_OPTIONS} options, not {len(options)}")
            for wording in distinct(list(options.values()) if isinstance(options, dict) else options):
                template_parts(wording)
        return options

    @field_validator("prompt")
    @classmethod
    def _check_prompt(cls, prompt: str | None) -> str | None:
        template_parts(prompt or "")
        return prompt

    @field_validator("label_dist", "label_counts", "annotations", "label", "item_columns", "id")
    @classmethod
    def _check_columns(cls, columns: Any) -> Any:
        if columns in ("", []):
            raise ValueError("name a field, or remove the setting")
        return distinct(columns) if isinstance(columns, list) else columns

    @field_validator("cuts")
    @classmethod
    def _check_cuts(cls, cuts: list[str] | None) -> list[str] | None:
        if cuts is not None:
            if len(cuts) < 3 or len(cuts) % 2 == 0:
                raise ValueError("start and end with an option, and put a number between each two")
            if any(low >= high for low, high in pairwise(map(parse_number, cuts[1::2]))):
                raise ValueError("the cuts must rise")
        return cuts

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        settings = ("label_dist", "label_counts", "annotations", "label", "item_columns", "answer")
        given = [key for key in settings if getattr(self, key)]
        if len(given) > 1:
            raise ValueError(f"`{given[0]}` and `{given[1]}` both say where the labels are. Keep one")
        if self.cuts and given not in ([], ["annotations"], ["label"], ["item_columns"]):
            raise ValueError(f"`cuts` sorts raw labels, and `{given[0]}` names none. Set `annotations` or `label`")
        if self.groups and not (self.label or self.item_columns):
            raise ValueError("`groups` needs a record for each annotator's label. Name its field in `label`")
        if self.format == "demo" and self.path:
            raise ValueError("`format: demo` loads the built-in items. Remove `path` or `format`")
        return self
