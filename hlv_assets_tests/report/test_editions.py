"""The page of a database alone, as `hlv explore` makes it."""

import shutil

from hlv_assets.overview.editions import published_editions
from hlv_assets.overview.report import page_of
from hlv_assets.overview.variants import variants_chapter
from hlv_assets.store.database import open_database
from hlv_assets.studies.listed import STUDIES
from hlv_assets_tests.projects import CALIBRATION, ROOT
from hlv_assets_tests.report.contents import Contents


def served(lab):
    with open_database(lab.folder / "results.duckdb") as con:
        editions = published_editions(con, STUDIES)
        return Contents(page_of(editions, variants_chapter(editions)).as_file())


def test_calibration_alone_with_two_sets_of_questions_has_the_report_s_page(lab):
    (lab.folder / "sums.csv").write_text("question,answer\nWhat is 2 + 2?,4\n")
    calibration = CALIBRATION | {"models": ["a"], "question_sets": {"sums": {"path": "sums.csv"}}}
    lab.set(cross_cot=None, datasets=None, calibration=calibration)
    lab.build(*lab.ASSETS, "report")
    page = served(lab)
    assert {topic["when"].get("question_set") for topic in page.index["topics"]} == {"traps", "sums", None}
    assert page.documents == Contents((lab.folder / "report.html").read_text()).documents


def test_an_extension_s_metric_goes_by_its_name_and_has_no_better_side(built):
    shutil.copy(ROOT / "examples/my_lab.py", built.folder)
    built.settings["extensions"] = ["my_lab.py"]
    built.set()
    built.build()
    titles = [group["title"] for group in served(built).topic("steps")["charts"][0]["groups"]]
    assert titles[:2] == ["Accuracy ↑", "JS distance ↓"] and titles[-1] == "hellinger"
