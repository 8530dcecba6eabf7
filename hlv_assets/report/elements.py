"""The elements of a report. The page and the exported files are two renderings of the same ones."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from hlv_assets.hashing import fingerprint
from hlv_assets.report.panels import Look, Panels
from hlv_assets.report.wording import MISSING, Row, estimate, p_value


class Drawing(NamedTuple):
    """A figure's panels, and each series' look. The legend has the series that are drawn, and those in `always`."""

    groups: Sequence[Panels]
    looks: Mapping[str, Look] = {}
    always: Sequence[str] = ()


@dataclass(frozen=True)
class Chart:
    """A figure. Its `note` is drawn into it, so that a copy keeps it. A `comparable` one has curves to compare."""

    name: str
    title: str
    caption: str
    note: str
    draw: Callable[[], Drawing]
    comparable: bool = False


@dataclass(frozen=True)
class Table:
    """`headings` picks and names the columns. `context` is the same for all rows: CSV has it in leading columns.

    `words` has, for a column of codes, what a reader sees in their place. Other codes there lose their underscores.
    `links` has, for a column whose cells lead to a single case, the parameters of a row's address.
    `unprinted` columns are left out of LaTeX, where they would not fit.
    """

    name: str
    title: str
    rows: pd.DataFrame
    headings: Mapping[str, str]
    note: str = ""
    context: Mapping[str, str] = field(default_factory=dict)
    digits: Mapping[str, int] = field(default_factory=dict)
    words: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    links: Mapping[str, Callable[[Row], Mapping[str, str]]] = field(default_factory=dict)
    unprinted: Sequence[str] = ()

    @property
    def numeric(self) -> list[bool]:
        return [self.rows[column].dtype.kind in "iuf" for column in self.headings]

    @cached_property
    def cells(self) -> list[list[str]]:
        """The rows for reading: rounded, each figure beside its interval."""
        return [[self._cell(row, column) for column in self.headings] for row in self._shown().to_dict("records")]

    def _cell(self, row: Row, column: str) -> str:
        value = row[column]
        if pd.isna(value):
            return MISSING
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, str):
            return self.words[column].get(value, value.replace("_", " ")) if column in self.words else value
        if column in ("p_value", "q_value"):
            return p_value(value)
        return estimate(row, column, self.digits.get(column, 0 if isinstance(value, int) else 3))

    def records(self) -> tuple[list[str], list[list[Any]]]:
        """The columns and rows for computing: unrounded, with the ends of intervals in their own columns."""
        shown = self._shown()
        rows = shown.astype(object).to_numpy(na_value=None).tolist()
        return [*self.context, *shown.columns], [[*self.context.values(), *row] for row in rows]

    def _shown(self) -> pd.DataFrame:
        return self.rows[
            [name + end for name in self.headings for end in ("", "_lo", "_hi") if name + end in self.rows]
        ]


@dataclass(frozen=True)
class Section:
    """An entry of the menu. Sections of one name are shown as one, and `when` has the choices that lead to each."""

    name: str
    title: str
    text: str
    elements: list[Chart | Table]
    when: Mapping[str, str] = field(default_factory=dict)

    def applies(self, choices: Mapping[str, str]) -> bool:
        return all(choices.get(name, value) == value for name, value in self.when.items())


@dataclass(frozen=True)
class Statement:
    """A finding or a warning: a heading, a sentence per case, and how to read them.

    It links to the kinds of element in `evidence`, with these `choices` made. The page shows a finding's heading
    alone until it is asked for more, unless the finding is an `alert`: one that undoes another, or shows harm.
    """

    heading: str
    lines: list[str]
    note: str = ""
    evidence: Sequence[str] = ()
    choices: Mapping[str, str] = field(default_factory=dict)
    alert: bool = False


class Verdict(NamedTuple):
    """A verdict in a few words, and what it is about."""

    words: str
    subject: str


@dataclass(frozen=True)
class Answer:
    """What a study says on its main question: a line of verdicts for each metric, and the figure that shows them."""

    question: str
    lines: Sequence[Sequence[Verdict]]
    chart: Chart | None


@dataclass(frozen=True)
class Claim:
    """What one variant's results say on a question, so that it can be held against another variant's.

    `sign` is 1 or -1 where they support the first or the second of the `outcomes`, and 0 where they support neither.
    `contrast` has the values that select the row of `contrasts` which tests whether two variants differ in it.
    `basis` has figures of the results behind it. A variant with the same ones as `base` has not touched them.
    """

    topic: str
    outcomes: tuple[str, str]
    case: str
    sign: int
    contrast: Mapping[str, object] | None = None
    basis: str = ""


class Catalogue(ABC):
    """Single cases to search and to open. A file holds the first ones, and `hlv explore` serves them all.

    `files` names the script that adds `catalogues[name]` to the page, and any style, in the study's `templates`.
    """

    name: str
    title: str
    files: Sequence[str]
    most: int
    """How many entries a file holds, if they are small enough."""

    entries: Sequence[dict[str, Any]]
    """What each case is searched and sorted by, the most telling first."""

    @abstractmethod
    def context(self, entries: Sequence[dict[str, Any]]) -> dict[str, Any]:
        """What these entries share."""

    @abstractmethod
    def details(self, entries: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """All that the page shows of each of these entries, in their order."""

    @abstractmethod
    def mentioning(self, word: str) -> list[int]:
        """The places of the entries whose reasoning holds a word, which is given in lower case."""


@dataclass(frozen=True)
class Chapter:
    """One study's share of the report. `notice` goes at the top of the page.

    defaults:  the choices that the page starts with, and that the exports make.
    terms:     by a pattern that finds a term, its name and its meaning. The page explains it where it first appears.
    """

    sections: Sequence[Section] = ()
    findings: Sequence[Statement] = ()
    cautions: Sequence[Statement] = ()
    provenance: Sequence[Table] = ()
    notice: str = ""
    credits: Sequence[str] = ()
    catalogue: Catalogue | None = None
    defaults: Mapping[str, str] = field(default_factory=dict)
    terms: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    answers: Sequence[Answer] = ()

    def __add__(self, more: "Chapter") -> "Chapter":
        """This chapter, followed by another's sections, answers, findings, cautions and terms."""
        return replace(
            self,
            sections=[*self.sections, *more.sections],
            answers=[*self.answers, *more.answers],
            findings=[*self.findings, *more.findings],
            cautions=[*self.cautions, *more.cautions],
            terms={**self.terms, **more.terms},
        )


def of_variant(chapter: Chapter, variant: str) -> Chapter:
    """A chapter whose figures and tables name their variant, wherever they are copied to."""

    def named(element: Any) -> Any:
        more = {"context": {"variant": variant, **element.context}} if isinstance(element, Table) else {}
        return replace(element, note=f"Variant {variant}. {element.note}".rstrip(), **more)

    sections = [replace(section, elements=list(map(named, section.elements))) for section in chapter.sections]
    return replace(chapter, sections=sections, provenance=list(map(named, chapter.provenance)))


def filled(elements: Iterable[Chart | Table | None]) -> list[Chart | Table]:
    """The charts, and the tables that have rows."""
    return [each for each in elements if isinstance(each, Chart) or (each and len(each.rows))]


def element_name(kind: str, subject: str) -> str:
    """A name that is safe in any file system. Different subjects never share one."""
    plain = re.sub(r"[^a-z0-9_]+", "_", subject.lower())[:40]
    return f"{kind}-{plain}" if plain == subject else f"{kind}-{plain}-{fingerprint(subject)[:8]}"


def kind_of(element: Chart | Table) -> str:
    """The page shows a section's elements of one kind together."""
    return element.name.partition("-")[0]
