"""The report as one HTML page."""

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any

import duckdb
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from hlv_assets.report.canvas import render
from hlv_assets.report.drawing import COLOURS
from hlv_assets.report.elements import Chapter, Chart, Table, filled
from hlv_assets.report.evidence import MIN_SAMPLE
from hlv_assets.report.results import Results


def render_report(con: duckdb.DuckDBPyConnection, chapters: Sequence[Chapter]) -> str:
    """One HTML page that needs no other file and no network. The same tables give the same text."""
    results = Results(con)
    views = [chapter.view for chapter in chapters if chapter.view]
    return template(__package__, "report.html").render(
        chapters=chapters,
        findings=[finding for chapter in chapters for finding in chapter.findings if finding.lines],
        min_sample=MIN_SAMPLE,
        cautions=[caution for chapter in chapters for caution in chapter.cautions if caution.lines],
        sections=[section for chapter in chapters for section in chapter.sections if section.elements],
        views=views,
        colours=COLOURS,
        provenance=provenance_tables(results, chapters),
        settings=_settings(results),
        script_hashes=[base64.b64encode(hashlib.sha256(view.script.encode()).digest()).decode() for view in views],
    )


def template(package: str | None, name: str) -> Template:
    """A file in a package's folder `templates`. Whatever it is given is escaped, unless it is `Markup`."""
    environment = Environment(
        loader=PackageLoader(package or ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["svg"] = _inline_svg
    environment.tests["chart"] = lambda element: isinstance(element, Chart)
    return environment.get_template(name)


def provenance_tables(results: Results, chapters: Sequence[Chapter]) -> list[Chart | Table]:
    headings = {"model": "Model", "role": "Role", "checkpoint": "Checkpoint", "revision": "Revision", "dtype": "Dtype"}
    headings |= {"backend": "Backend", "library_versions": "Libraries"}
    models = Table("models", "Models", results.frame("FROM models ORDER BY ALL"), headings)
    return filled([models, *(table for chapter in chapters for table in chapter.provenance)])


def _settings(results: Results) -> dict[str, str]:
    found: dict[str, Any] = dict(results.settings)
    for model, role, settings in results.rows("SELECT model, role, settings FROM models ORDER BY ALL"):
        found[f"{model} as {role}"] = json.loads(settings or "null")
    return {name: json.dumps(value, indent=2, ensure_ascii=False) for name, value in found.items() if value}


def _inline_svg(chart: Chart) -> Markup:
    """Matplotlib escapes all text. Its ids repeat from figure to figure, so they are dropped or made unique."""
    svg = render(chart.draw, chart.note, ["svg"])[0].decode()
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    svg = re.sub(r"<[^>]*>", lambda tag: re.sub(r'( id="|href="#|url\(#)', rf"\1{chart.name}-", tag[0]), svg)
    return Markup(re.sub(r">\s+<", "><", svg))
