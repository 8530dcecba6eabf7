"""The questions that the settings ask for: a file's, generated ones, or both."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from hlv_assets.errors import HlvError
from hlv_assets.store.layout import Layout
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.questions.config import QuestionsConfig
from hlv_assets.studies.calibration.questions.file import read_questions
from hlv_assets.studies.calibration.questions.generate import generate
from hlv_assets.studies.calibration.questions.question import TRAPS, Question
from hlv_assets.work.data_files import content_of, files_in, locate


def asked_questions(config: CalibrationConfig, layout: Layout) -> list[Question]:
    """The questions of all sets."""
    return [each for name, own in config.sets.items() for each in load_questions(own, layout, name)]


def load_questions(config: QuestionsConfig, root: Path | Layout, name: str = TRAPS) -> list[Question]:
    """The file's questions, then the generated ones. A named set's ids start with its name, so that none is shared."""
    paths = tuple(files_in(locate(config.path, root))) if config.path else ()
    if config.path and not paths:
        raise HlvError(f"{config.path}: the folder holds no file of records.")
    questions = _load(config.model_dump_json(), paths, tuple(map(content_of, paths)))
    if name == TRAPS:
        return list(questions)
    return [replace(each, question_id=f"{name}/{each.question_id}", question_set=name) for each in questions]


@lru_cache(maxsize=32)
def _load(settings: str, paths: tuple[Path, ...], _contents: tuple[bytes, ...]) -> list[Question]:
    config = QuestionsConfig.model_validate_json(settings)
    generated = generate(config.generated_per_category, config.seed, config.categories)
    return [*(read_questions(paths, config, generated) if paths else ()), *generated]
