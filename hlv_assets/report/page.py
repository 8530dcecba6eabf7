"""The report as one HTML page."""

import base64
import hashlib
import json
import re
from importlib.resources import files
from typing import Any

import duckdb
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hlv_assets.report.calibration_findings import calibration_findings
from hlv_assets.report.canvas import render
from hlv_assets.report.cautions import cautions
from hlv_assets.report.contents import provenance_tables, study_sections
from hlv_assets.report.cross_cot_findings import cross_cot_findings
from hlv_assets.report.evidence import MIN_SAMPLE
from hlv_assets.report.item_view import MAX_STEP_CHARACTERS, item_view
from hlv_assets.report.marks import COLOURS
from hlv_assets.report.parts import Chart
from hlv_assets.report.results import Results
from hlv_assets.report.wording import listed


def render_report(con: duckdb.DuckDBPyConnection, probability_mode: str = "linear") -> str:
    """One HTML page that needs no other file and no network. The same tables give the same text."""
    results = Results(con, probability_mode)
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"svg": _inline_svg, "listed": listed}
    environment.tests["chart"] = lambda part: isinstance(part, Chart)
    script = files(__package__).joinpath("templates/item_view.js").read_text(encoding="utf-8")
    findings = [*cross_cot_findings(results), *calibration_findings(results)]
    return environment.get_template("report.html").render(
        mode=results.mode,
        datasets=results.datasets,
        findings=[finding for finding in findings if finding.lines],
        min_sample=MIN_SAMPLE,
        cautions=cautions(results),
        sections=study_sections(results),
        view=item_view(results),
        step_characters=MAX_STEP_CHARACTERS,
        colours=COLOURS,
        provenance=provenance_tables(results),
        settings=_settings(results),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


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
