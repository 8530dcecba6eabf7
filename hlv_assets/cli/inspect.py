"""`hlv inspect`."""

import json
import logging
from argparse import Namespace
from dataclasses import asdict, replace
from pathlib import Path

from hlv_assets.cli.display import heading, say
from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.planning.project import Project
from hlv_assets.store.layout import Layout
from hlv_assets.studies.cross_cot.config import CrossCotConfig, CrossCotSettings
from hlv_assets.studies.cross_cot.items.config import DatasetConfig
from hlv_assets.studies.cross_cot.items.load import load_items
from hlv_assets.studies.cross_cot.options.words import in_words
from hlv_assets.work.models.identity import identify

log = logging.getLogger(__name__)

SAMPLE_PREFIX = "The premise does not settle this, so"


def inspect(args: Namespace) -> None:
    spec, study = _settings(args)
    chat = ChatFormat.load(replace(spec, template=args.template or spec.template))
    for doubt in chat.doubts:
        log.warning(f"{doubt} Until then it is given no work.")
    cue, protocol = args.cue or study.cue, args.protocol or study.protocol
    item = load_items("demo", DatasetConfig.model_validate({}), Path())[0]
    if study.answers == "words":
        item = in_words(item)
        tokens = {word: chat.encode_text(f" {word}")[0] for word in item.words}
    else:
        tokens = dict(zip(item.letters, chat.option_ids(item.letters, cue, protocol), strict=True))
    (prompt,) = chat.injected(item.prompt, [SAMPLE_PREFIX], cue, protocol)
    found = {
        "checkpoint": spec.checkpoint,
        "protocol": protocol,
        "markers": chat.markers and asdict(chat.markers),
        "option_tokens": {letter: {"id": token, "text": chat.decode([token])} for letter, token in tokens.items()},
        "context_length": chat.context_length,
        "sampling": asdict(chat.sampling),
        "doubts": chat.doubts,
    }
    if args.format == "json":
        sample = {"item": item.prompt, "prefix": SAMPLE_PREFIX, "prompt": chat.decode(prompt), "prompt_ids": prompt}
        print(json.dumps(found | sample, indent=2))
        return
    del found["doubts"]
    for name, value in found.items():
        say(f"{name}: {json.dumps(value, ensure_ascii=False)}")
    heading(f"prompt, for a sample item and the prefix {SAMPLE_PREFIX!r} ({len(prompt)} tokens):")
    say(chat.decode(prompt))


def _settings(args: Namespace) -> tuple[ModelSpec, CrossCotConfig]:
    """An alias takes its project's settings, and a checkpoint the defaults."""
    layout, defaults = Layout.find(args.project), CrossCotConfig.model_validate({})
    if "/" not in args.checkpoint and layout.config.exists():
        project = Project.open(layout.root)
        if args.checkpoint in project.config.models:
            assert isinstance(project.config, CrossCotSettings)
            return identify(project, args.checkpoint).spec(layout.root), project.config.cross_cot or defaults
    return ModelSpec(args.checkpoint, cache_dir=args.cache_dir), defaults
