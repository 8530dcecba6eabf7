"""`hlv demo`."""

import textwrap
from argparse import Namespace
from pathlib import Path
from shlex import quote

from duckdb import DuckDBPyConnection

from hlv_assets.cli.display import heading, say
from hlv_assets.cli.setup import template
from hlv_assets.errors import HlvError
from hlv_assets.files.text import read_text
from hlv_assets.files.write import write_file
from hlv_assets.overview.editions import published_editions
from hlv_assets.planning.project import Project
from hlv_assets.planning.tasks import Scope
from hlv_assets.running import run_project
from hlv_assets.store.database import model_labelled_notice, open_published
from hlv_assets.store.layout import Layout
from hlv_assets.store.sql import sql_in
from hlv_assets.studies.listed import STUDIES

DATA_FILES = ("demo_reviews.csv", "demo_questions.csv")


def demo(args: Namespace) -> None:
    folder = args.folder or args.project or Path("hlv-demo")
    layout = Layout.find(folder)
    _make_project(layout)
    run_project(Project.open(layout.root), Scope(), is_command=True)
    with open_published(layout) as con:
        show_findings(con)
    heading("These are tiny models on a few items. To see every figure and trace:")
    say(f"  hlv explore --project {quote(str(folder))}")
    say(f"  {layout.report.resolve().as_uri()}")


def _make_project(layout: Layout) -> None:
    """A demo that is there already stays as its user left it."""
    settings = template("demo.yaml")
    if layout.config.exists() and settings.splitlines()[0] in read_text(layout.config):
        return
    texts = {**{layout.root / name: template(name) for name in DATA_FILES}, layout.config: settings}
    for path, text in texts.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise HlvError(f"{path}: belongs to another project. Give the demo a new folder.")
    for path, text in texts.items():
        write_file(path, text)


def show_findings(con: DuckDBPyConnection) -> None:
    """Each study's main figures, and the verdicts that open its report."""
    base = published_editions(con, STUDIES)[0]
    for study, chapter in zip(base.plans, base.chapters(), strict=True):
        query = sql_in(study.folder, "in_short.sql")
        heading(query.splitlines()[0].removeprefix("-- "))
        lines = [sentence for (sentence,) in con.execute(query).fetchall()]
        for answer in chapter.answers:
            lines.append(answer.question)
            lines += [f"- {verdict.words}: {verdict.subject}." for line in answer.lines for verdict in line]
        for line in lines:
            say(textwrap.fill(line, 110, initial_indent="  ", subsequent_indent="    "))
    if notice := model_labelled_notice(con):
        say(f"\n{notice}")
