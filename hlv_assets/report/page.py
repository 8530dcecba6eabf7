"""The report as one HTML page. Findings are in its text; all else is in documents, which its script shows."""

import base64
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from duckdb import DuckDBPyConnection
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hlv_assets.config.variants import BASE
from hlv_assets.hashing import fingerprint
from hlv_assets.report import documents, figures
from hlv_assets.report.elements import Catalogue, Chapter, Chart, Section, Statement, Table, filled, kind_of
from hlv_assets.report.library import chart_library
from hlv_assets.report.panels import COLOURS
from hlv_assets.report.results import Results
from hlv_assets.stats.evidence import MIN_SAMPLE

MOST_BYTES = 16_000_000
"""Single cases get what the figures and tables leave of this."""

_FILES = (
    *("report.css", "dom.js", "address.js", "documents.js", "inspect.js", "controls.js", "figures.js"),
    *("tables.js", "topics.js", "compare.js", "listing.js", "app.js"),
)
TERMS = {
    r"\bECE\b": (
        "ECE",
        "Expected calibration error: the mean gap between how sure a model is and how often it is right, among "
        "answers of similar confidence. 0 is perfect, but chance keeps it above 0 in any sample.",
    ),
    r"\b[Nn]oise floors?\b": ("Noise floor", "The score that a perfect model would get on a sample of this size."),
}


@dataclass(frozen=True)
class Part:
    """One variant's share of the page."""

    variant: str
    con: DuckDBPyConnection
    chapters: Sequence[Chapter]


class Page:
    """The parts' contents, which a file holds and which a server hands out one by one."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        self._chapters = [chapter for part in parts for chapter in part.chapters]
        self._topics: list[dict[str, Any]] = []
        self._titles: dict[str, str] = {}
        self._documents: documents.Documents = {}
        self._catalogues: dict[str, tuple[str, Catalogue]] = {}
        for part in parts:
            for chapter in part.chapters:
                catalogue = chapter.catalogue if chapter.catalogue and chapter.catalogue.entries else None
                for section in chapter.sections:
                    self._add(part.variant, section, catalogue.name if catalogue else None)
                for chart in filter(None, (answer.chart for answer in chapter.answers)):
                    self._documents[_answer_name(part.variant, chart)] = partial(documents.chart_document, chart)
                if catalogue:
                    self._catalogues[f"c{len(self._catalogues)}"] = part.variant, catalogue
            tables = provenance_tables(Results(part.con), part.chapters)
            self._add(part.variant, Section("provenance", "What produced it", "", tables))

    def as_file(self) -> str:
        """A page that needs no other file and no network. The same tables give the same text."""
        packed = {name: documents.packed(make()) for name, make in self._documents.items()}
        room = MOST_BYTES - len(self._html({})) - sum(map(len, packed.values()))
        # The shortest come first, and leave what they do not need to the others.
        waiting = sorted(self._catalogues.items(), key=lambda each: min(len(each[1][1].entries), each[1][1].most))
        for done, (name, (_, catalogue)) in enumerate(waiting):
            packed |= (own := documents.packed_catalogue(name, catalogue, max(room, 0) // (len(waiting) - done)))
            room -= sum(map(len, own.values()))
        return self._html(packed)

    def as_served(self, stamp: str) -> str:
        """A page that asks its server for `all_documents`, at `documents/<stamp>/<name>`."""
        return self._html({}, stamp)

    @property
    def lists(self) -> list[str]:
        """The names of the catalogues' lists, which are the largest documents."""
        return list(self._catalogues)

    def mentioning(self, name: str, word: str) -> list[int]:
        """The places in one of the `lists` whose reasoning holds a word."""
        return self._catalogues[name][1].mentioning(word)

    def all_documents(self) -> documents.Documents:
        found = dict(self._documents)
        for name, (_, catalogue) in self._catalogues.items():
            found |= documents.whole_catalogue(name, catalogue)
        return found

    def _add(self, variant: str, section: Section, cases: str | None = None) -> None:
        """A topic for each kind of element. `cases` names the catalogue that they lead to."""
        for kind, elements in _by_kind(section).items():
            name = f"t{len(self._topics)}"
            self._titles.setdefault(section.name, section.title)
            self._documents[name] = partial(documents.topic_document, section, elements)
            topic = {"view": section.name, "name": kind, "title": elements[0].title, "document": name, "cases": cases}
            comparable = any(isinstance(each, Chart) and each.comparable for each in elements)
            self._topics.append(topic | {"when": {"variant": variant, **section.when}, "comparable": comparable})

    def _menu(self) -> dict[str, str]:
        warned = any(caution.lines for chapter in self._chapters for caution in chapter.cautions)
        menu = {"findings": "Findings"} | ({"warnings": "Warnings"} if warned else {})
        menu |= {name: title for name, title in self._titles.items() if name != "provenance"}
        menu |= {"compare": "Compare"} if any(topic["comparable"] for topic in self._topics) else {}
        menu |= {catalogue.name: catalogue.title for _, catalogue in self._catalogues.values()}
        return menu | {"provenance": "What produced it"}

    def _html(self, packed: Mapping[str, str], stamp: str = "") -> str:
        lists = [(name, variant, each.name) for name, (variant, each) in self._catalogues.items()]
        terms = {pattern: term for each in self._chapters for pattern, term in each.terms.items()} | TERMS
        contents = {
            "topics": self._topics,
            "lists": [{"view": view, "when": {"variant": variant}, "document": name} for name, variant, view in lists],
            "defaults": {name: value for each in self._chapters[::-1] for name, value in each.defaults.items()},
            "terms": [(pattern, *term) for pattern, term in terms.items()],
            "figures": {"config": figures.CONFIG, "note": figures.NOTE, "gap": figures.GAP},
            "colours": COLOURS,
            "stamp": stamp,
        }
        texts = _own_files(catalogue for _, catalogue in self._catalogues.values())
        code = "\n".join(text for name, text in texts.items() if name.endswith(".js"))
        own = f'"use strict";\n{{\n{code}\nstart();\n}}'  # The block keeps our names apart from the library's.
        scripts = [chart_library(), own] if self._topics else [own]
        environment = Environment(
            loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
        )
        return environment.get_template("report.html").render(
            parts=self._parts,
            chapters=self._chapters,
            menu=self._menu(),
            links=_links,
            answer_name=_answer_name,
            settings=_settings,
            min_sample=MIN_SAMPLE,
            contents=contents,
            packed=packed,
            style=Markup("\n".join(text for name, text in texts.items() if name.endswith(".css"))),
            scripts=list(map(Markup, scripts)),
            script_hashes=[base64.b64encode(hashlib.sha256(each.encode()).digest()).decode() for each in scripts],
        )


def provenance_tables(results: Results, chapters: Sequence[Chapter]) -> list[Chart | Table]:
    headings = {"model": "Model", "role": "Role", "checkpoint": "Checkpoint", "revision": "Revision", "dtype": "Dtype"}
    headings |= {"backend": "Backend", "library_versions": "Libraries"}
    models = Table("models", "Models", results.frame("FROM models ORDER BY ALL"), headings)
    return filled([models, *(table for chapter in chapters for table in chapter.provenance)])


def _answer_name(variant: str, chart: Chart) -> str:
    return f"a{fingerprint(variant, chart.name)[:8]}"


def _by_kind(section: Section) -> dict[str, list[Chart | Table]]:
    found: dict[str, list[Chart | Table]] = {}
    for element in section.elements:
        found.setdefault(kind_of(element), []).append(element)
    return found


def _links(statement: Statement, chapter: Chapter, variant: str) -> Iterator[tuple[str, str]]:
    """The text and the address of each link to a statement's evidence."""
    choices = {**chapter.defaults, **statement.choices}
    for kind in statement.evidence:
        sections = [each for each in chapter.sections if each.applies(choices) and kind in _by_kind(each)]
        for section in sections:
            apart = [value for name, value in section.when.items() if len({s.when[name] for s in sections}) > 1]
            title = _by_kind(section)[kind][0].title + (f" ({', '.join(apart)})" if apart else "")
            own = {"variant": variant} if variant != BASE else {}
            yield (
                title,
                "#" + urlencode({"view": section.name, "topic": kind, **own, **statement.choices, **section.when}),
            )


def _settings(part: Part) -> dict[str, str]:
    results = Results(part.con)
    found: dict[str, Any] = dict(results.settings)
    for model, role, settings in results.rows("SELECT model, role, settings FROM models ORDER BY ALL"):
        found[f"{model} as {role}"] = json.loads(settings or "null")
    return {name: json.dumps(value, indent=2, ensure_ascii=False) for name, value in found.items() if value}


def _own_files(catalogues: Iterable[Catalogue]) -> dict[str, str]:
    """The page's scripts and styles, and those of the catalogues."""
    folders = dict.fromkeys(_FILES, __package__)
    folders |= {name: type(each).__module__.rpartition(".")[0] for each in catalogues for name in each.files}
    return {name: files(home).joinpath(f"templates/{name}").read_text("utf-8") for name, home in folders.items()}
