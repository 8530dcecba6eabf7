"""Every command's flags. This module imports nothing heavy."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import get_args

from hlv_assets import __version__
from hlv_assets.engine.spec import Dtype, ProtocolName, Template
from hlv_assets.files.text import known_encoding
from hlv_assets.studies import NAMES
from hlv_assets.studies.cross_cot.choices import MOST_CHUNKS, SCORE_TABLES, Method, ProbabilityMode, ReadingName

Commands = Mapping[str, ArgumentParser]

# By purpose, each command's name, its function as `module:name`, and its line in the help.
COMMANDS = {
    "Start": [
        ("demo", "demo:demo", "Run both studies on small models, and show the findings."),
        ("init", "setup:init", "Start a project: write a commented hlv.yaml."),
    ],
    "Check before you spend": [
        ("status", "status:show_status", "Show what is done and left, why, and what it costs."),
        ("doctor", "doctor:doctor", "Try each model on a few items, and estimate the time of the run."),
        ("inspect", "inspect:inspect", "Show a checkpoint's markers and prompt, without its weights."),
    ],
    "Run": [
        ("run", "running:run", "Compute what is missing or stale."),
        ("calibrate", "calibrate:calibrate", "Run the calibration study from flags, and show its results."),
        ("ui", "services:ui", "Start the Dagster UI and the daemon that runs the schedule."),
        ("worker", "services:worker", "Start a Celery worker."),
    ],
    "Read the results": [
        ("report", "results:report", "Write the HTML report, or export its figures and tables."),
        ("explore", "explore:explore", "Serve the report with every item and response, read-only."),
        ("sql", "sql:sql", "Run read-only SQL. With no query, list the tables that have rows."),
    ],
    "Bring in and share": [
        ("score", "score:score", "Score predictions against labels, and say which are better."),
        ("import", "imports:import_records", "Import traces, predictions or responses that were made elsewhere."),
        ("export", "results:export", "Export a table, an archive, or traces and logits."),
        ("merge", "merge:merge", "Take in the stored work of another project, and its new models."),
    ],
    "Free space": [
        ("prune", "prune:prune", "After asking, move the results of earlier settings to the trash."),
        ("trash", "prune:trash", "List, restore or delete for good what was pruned or undone."),
    ],
    "One step at a time, on files and with no project": [
        ("generate", "files:generate", "Write a trace for each item of a file."),
        ("chunk", "files:chunk", "Cut each trace into cumulative prefixes."),
        ("trace", "files:trace", "Read a model's option logits after each prefix."),
        ("evaluate", "scores:evaluate", "Score logits against the label distributions."),
        ("anova", "scores:anova", "Split the variance of cell scores between model and CoT."),
        ("grade", "scores:grade", "Grade responses that were collected elsewhere."),
    ],
}

_ASSUMPTIONS = [
    ("--trace-tokens", 2000, "tokens in a trace of Cross-CoT"),
    ("--writing-rate", 1000, "tokens that one GPU writes in a second"),
    ("--reading-rate", 5000, "tokens that one GPU reads in a second"),
    ("--gpu-memory", 80, "GB in one GPU"),
]


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="hlv",
        usage="hlv COMMAND [options]",
        description=_overview(),
        epilog="`hlv COMMAND --help` shows a command's own options.",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"hlv-assets {__version__}")
    parser.set_defaults(project=None, log_level="info")
    _common_flags(parser)
    chosen = parser.add_subparsers(dest="command", required=True, metavar="COMMAND", prog="hlv", help=SUPPRESS)
    commands = {}
    for name, handler, summary in chain.from_iterable(COMMANDS.values()):
        commands[name] = chosen.add_parser(name, description=summary, allow_abbrev=False)
        commands[name].set_defaults(handler=handler)
        _common_flags(commands[name])
    for add_flags in (_project_flags, _result_flags, _file_flags):
        add_flags(commands)
    return parser


def _overview() -> str:
    lines = ["Measure what a model's chain of thought does to its uncertainty."]
    for purpose, commands in COMMANDS.items():
        lines += ["", f"{purpose}:", *(f"  {name:10} {summary}" for name, _, summary in commands)]
    return "\n".join(lines)


def _common_flags(parser: ArgumentParser) -> None:
    """They may stand before or after the command."""
    project = "the folder with hlv.yaml (default: HLV_PROJECT, or the working directory)"
    parser.add_argument("--project", type=Path, metavar="DIR", default=SUPPRESS, help=project)
    levels = ("debug", "info", "warning", "error")
    parser.add_argument("--log-level", type=str.lower, choices=levels, default=SUPPRESS, help="default: info")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"'{text}' is not a whole number of 1 or more")
    return int(text)


def _whole(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"'{text}' is not a whole number of 0 or more")
    return int(text)


def _chunk_count(text: str) -> int:
    if _positive(text) > MOST_CHUNKS:
        raise ArgumentTypeError(f"{text} is more than the limit of {MOST_CHUNKS:,}")
    return int(text)


def _project_flags(commands: Commands) -> None:
    demo = commands["demo"]
    demo.add_argument("folder", nargs="?", type=Path, metavar="DIR", help="default: hlv-demo")

    init = commands["init"]
    init.add_argument("folder", nargs="?", type=Path, metavar="DIR", help="default: the project's folder")
    init.add_argument("--preset", choices=("laptop", "gpu", "paper"), default="laptop")

    run = commands["run"]
    run.add_argument("--dry-run", action="store_true", help="only show what would be done, and its cost")
    for command in (run, commands["status"]):
        command.add_argument("--study", type=lambda s: s.replace("-", "_"), choices=NAMES)
        command.add_argument("--models", nargs="+", metavar="ALIAS", help="load no other model")
        command.add_argument("--variants", nargs="+", metavar="NAME", help="do no other variant's work; `base` is one")
        assumed = command.add_argument_group("what the cost assumes, where nothing is measured")
        for flag, default, meaning in _ASSUMPTIONS:
            assumed.add_argument(
                flag, type=_positive, default=default, metavar="N", help=f"{meaning} (default: {default})"
            )

    doctor = commands["doctor"]
    doctor.add_argument("--models", nargs="+", metavar="ALIAS", help="try no other model")
    doctor.add_argument(
        "--gpu", action="store_true", help="instead, check our engine against plain passes, and time it"
    )
    doctor.add_argument("--items", type=_positive, default=4, metavar="N", help="items and questions (default: 4)")
    doctor.add_argument(
        "--max-new-tokens", type=_positive, default=2048, metavar="N", help="the trial's cap on a trace (default: 2048)"
    )

    calibrate = commands["calibrate"]
    calibrate.add_argument("--config", type=Path, metavar="FILE", help="the CDUR repository's default_config.yaml")
    calibrate.add_argument("--models", nargs="+", metavar="MODEL", help="aliases, preset names or checkpoints")
    calibrate.add_argument("--budgets", nargs="+", metavar="BUDGET", help="names, token counts, or NAME=TOKENS")
    calibrate.add_argument("--delta", type=float, help="CABStop's threshold")
    calibrate.add_argument("--seeds", nargs="+", type=int, metavar="SEED")
    calibrate.add_argument("--no-cabstop", action="store_true", help="probe the budgets only")
    calibrate.add_argument("--questions", metavar="FILE", help="a file of your own questions, or a benchmark's")
    calibrate.add_argument("--limit", type=_positive, metavar="N", help="ask a seeded sample of that file's questions")
    calibrate.add_argument("--per-category", type=_positive, metavar="N", help="generated questions per category")

    ui = commands["ui"]
    _address_flags(ui, port=3000)

    worker = commands["worker"]
    worker.add_argument("--queue", choices=("gpu", "cpu"), required=True)
    worker.add_argument("--concurrency", type=_positive, default=1, help="steps at once (default: 1)")
    worker.add_argument("--name", help="as the run logs show it (default: the queue, the process id and the host)")

    prune = commands["prune"]
    prune.add_argument("--all", action="store_true", help="also a switched-off study's, and those not yet replaced")
    trash = commands["trash"]
    action = trash.add_mutually_exclusive_group()
    action.add_argument("--restore", nargs="?", const="", metavar="ID", help="default: the latest")
    action.add_argument("--empty", action="store_true", help="after asking, delete all of it for good")
    for command in (prune, trash):
        command.add_argument("--yes", "-y", action="store_true", help="do not ask")


def _result_flags(commands: Commands) -> None:
    sql = commands["sql"]
    sql.add_argument("query", nargs="?", metavar="QUERY", help="SQL, a .sql file, an example's name, or - for stdin")
    sql.add_argument("--file", "-f", type=Path, help="a file with the query")
    sql.add_argument("--format", choices=("table", "csv", "json"), default="table")
    sql.add_argument("--database", type=Path, metavar="FILE", help="another database than the project's results")

    report = commands["report"]
    report.add_argument("--output", type=Path, metavar="FILE", help="default: report.html in the project")
    report.add_argument("--export", type=Path, metavar="DIR", help="also write figures (SVG, PDF), tables (CSV, LaTeX)")
    report.add_argument(
        "--probability-mode", choices=get_args(ProbabilityMode), help="of the exported scores (default: the project's)"
    )

    explore = commands["explore"]
    _address_flags(explore, port=8000)

    bring = commands["import"]
    bring.add_argument("files", nargs="*", metavar="[NAME=]FILE", help="predictions, or traces and logits as CoT-HLV's")
    bring.add_argument("--input", metavar="FILE", help="the same as FILE")
    bring.add_argument(
        "--responses", nargs="+", metavar="[NAME=]FILE", help="answers with confidences, for the calibration study"
    )
    _add_encoding(bring)
    _add_confidence_scale(bring)
    _prediction_flags(bring)
    bring.add_argument("--replace", action="store_true", help="supersede an earlier import of the same items")
    earlier = bring.add_mutually_exclusive_group()
    earlier.add_argument("--list", action="store_true", help="list the imports so far")
    earlier.add_argument(
        "--undo",
        nargs="?",
        const="",
        metavar="ID",
        help="take back an import by id or file name, or else the latest",
    )
    export = commands["export"]
    export.add_argument("--output", type=Path, metavar="FILE", help="a .jsonl, .csv or .parquet file")
    export.add_argument(
        "--archive",
        nargs="?",
        const="",
        metavar="FILE",
        help="all that rebuilds the tables and figures without a model, as a .zip or .tar.gz (default: --output)",
    )
    export.add_argument("--table", help="a table of results.duckdb, instead of --source")
    for command in (bring, export):
        command.add_argument("--source", "--cot-source", help="who wrote the traces")
        command.add_argument("--model", help="the model that the logits or the responses are from")
        command.add_argument("--dataset", help="on import, for records that name none. For responses, their set")

    merge = commands["merge"]
    merge.add_argument(
        "other", type=Path, metavar="OTHER", help="a project's folder, or a file from `export --archive`"
    )
    merge.add_argument("--dry-run", action="store_true", help="only show what would be added")
    merge.add_argument("--yes", "-y", action="store_true", help="do not ask, as it does in a terminal")

    inspect = commands["inspect"]
    inspect.add_argument("checkpoint", metavar="CHECKPOINT", help="a hub name, a folder, or an alias in the project")
    inspect.add_argument("--format", choices=("text", "json"), default="text")
    inspect.add_argument("--cache-dir")
    _reader_flags(inspect)
    inspect.add_argument("--protocol", choices=get_args(ProtocolName))


def _file_flags(commands: Commands) -> None:
    score = commands["score"]
    score.add_argument("labels", metavar="DATASET", help="a file, or the name of a dataset")
    score.add_argument(
        "predictions", nargs="+", metavar="[NAME=]FILE", help="records, or a log of inspect_ai or lm-evaluation-harness"
    )
    score.add_argument("--format", choices=("table", "csv", "json"), default="table")
    score.add_argument("--maps", nargs="*", metavar="MAP", help="also fit temperature, bias, matrix (default: all)")
    score.add_argument("--table", choices=SCORE_TABLES, help="default: the first three, or in CSV and JSON the scores")
    score.add_argument("--report", type=Path, metavar="FILE", help="also write the HTML report")
    _add_encoding(score)
    _prediction_flags(score)

    generate = commands["generate"]
    generate.add_argument("--dataset", required=True, help="snli, mnli, anli, or a name of your own")
    generate.add_argument("--max-new-tokens", type=_positive, default=32768)
    generate.add_argument("--prompt", metavar="TEMPLATE", help="with {field} and {options}, or a file that holds it")
    generate.add_argument("--seed", type=_whole, default=0, help="of the traces, as `cross_cot.seed` (default: 0)")
    generate.add_argument("--limit", type=_positive, metavar="N", help="the items that a dataset's `limit` would take")
    generate.add_argument("--temperature", type=float, help="0 is greedy (default: the checkpoint's own)")
    generate.add_argument("--template", choices=get_args(Template), help="default: the detected markers")
    generate.add_argument("--stop-after-reasoning", action="store_true", help="write no answer after the reasoning")

    chunk = commands["chunk"]
    chunk.add_argument("--num-chunks", type=_chunk_count, default=10)
    chunk.add_argument("--method", choices=get_args(Method), default="token")

    trace = commands["trace"]
    _reader_flags(trace)
    trace.add_argument("--options", nargs="+", metavar="OPTION", help="default: a letter for each entry of HJD")
    trace.add_argument("--option-token-ids", nargs="+", type=int, metavar="ID")
    trace.add_argument("--max-new-tokens", type=_positive, help="make `answers` greedy text, not the top option")
    trace.add_argument(
        "--reading", choices=get_args(ReadingName), help="default: through_formatting, or under cot-hlv first_token"
    )

    evaluate = commands["evaluate"]
    evaluate.add_argument("--probability-mode", choices=get_args(ProbabilityMode), default="linear")
    evaluate.add_argument("--all-metrics", action="store_true", help="print every metric, not only the paper's three")
    evaluate.add_argument(
        "--ordinal", action="store_true", help="the same, with `wasserstein`: the options are a scale"
    )

    anova = commands["anova"]
    anova.add_argument("--score", required=True, help="the column to analyse")
    anova.add_argument("--model-col", default="model")
    anova.add_argument("--cot-col", default="cot_source")

    grade = commands["grade"]
    _add_confidence_scale(grade)

    for command in (generate, chunk, trace, evaluate, anova, grade):
        jsonl = command in (generate, chunk, trace)
        command.add_argument("--input", type=Path, required=True, metavar="FILE")
        _add_encoding(command)
        output = "JSONL" if jsonl else "CSV (default: standard output)"
        command.add_argument("--output", type=Path, required=jsonl, metavar="FILE", help=output)
    for command in (generate, trace):
        command.add_argument("--model", required=True, help="a hub name or a folder")
        command.add_argument("--cache-dir")
        command.add_argument("--dtype", choices=get_args(Dtype), default="auto")
        command.add_argument("--device-map", default="auto")
        command.add_argument("--trust-remote-code", action="store_true")
    for command in (chunk, trace, evaluate):
        command.add_argument("--protocol", choices=get_args(ProtocolName), default="standard")
    for command in (evaluate, grade):
        command.add_argument("--aggregate", action="store_true", help="give means instead of a row per record")


def _address_flags(command: ArgumentParser, port: int) -> None:
    command.add_argument("--host", default="127.0.0.1", help="default: this machine only, since HTTP is not encrypted")
    command.add_argument("--port", type=_positive, default=port)


def _reader_flags(command: ArgumentParser) -> None:
    command.add_argument("--template", choices=get_args(Template), help="default: the detected markers")
    command.add_argument("--cue", help="the text that asks for the answer")


def _add_encoding(command: ArgumentParser) -> None:
    command.add_argument("--encoding", type=known_encoding, help="of a file that is not in Unicode, such as cp1252")


def _add_confidence_scale(command: ArgumentParser) -> None:
    command.add_argument(
        "--confidence-scale",
        type=confidence_scale,
        metavar="SCALE",
        help="of bare numbers: probability, percent, or the top of a scale, such as 10 (default: told from the column)",
    )


def _prediction_flags(command: ArgumentParser) -> None:
    command.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a setting of the dataset's file, as under `datasets` in hlv.yaml",
    )
    group = command.add_argument_group("where a file of predictions does not tell")
    numbers = "the field with {}, or a column for each option"
    for flag, metavar, meaning in [
        ("--options", "OPTION", "the order of a list, as in yes,no. For one predictor alone, NAME=yes,no"),
        ("--id", "FIELD", "the field with the item's id"),
        ("--logits", "FIELD", numbers.format("logits or log-probabilities")),
        ("--probabilities", "FIELD", numbers.format("shares or percentages")),
        ("--counts", "FIELD", numbers.format("votes or other weights")),
        ("--answer", "FIELD", "the field with a single answer, which counts as one vote"),
    ]:
        group.add_argument(flag, nargs="+", action="append", default=[], metavar=metavar, help=meaning)


def confidence_scale(text: str) -> int:
    """The number that stands for certainty."""
    top = {"probability": 1, "percent": 100}.get(text) or int(text)
    if top < 1:
        raise ValueError(text)
    return top
