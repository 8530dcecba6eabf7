from hlv_assets.planning.tasks import Scope, ready_tasks
from hlv_assets.work.partitions import Partition
from hlv_assets_tests.projects import CALIBRATION

EVERYTHING = Scope()


def ready(lab, scope=EVERYTHING, running=(), skipped=()):
    plan = lab.plan
    order = {"hlv_sources": [partition.source for partition in plan.partitions("traces")]}
    order["hlv_readers"] = list(plan.aliases)
    tasks = ready_tasks(plan, scope, order, running, lambda _, partition: partition.owner in skipped)
    return [(task.job, [partition.key for partition in task.partitions]) for task in tasks]


def test_stages_follow_one_another_and_the_studies_go_side_by_side(lab, loads):
    lab.set(calibration=CALIBRATION | {"models": ["b"]}, cross_cot={"controls": ["redacted"], "sources": ["a"]})
    assert ready(lab) == [("load_inputs", [""])]
    lab.build("items", "questions")
    assert ready(lab) == [("write_traces", ["a"]), ("answer_questions", ["b"])]
    assert ready(lab, Scope("calibration")) == [("answer_questions", ["b"])]
    lab.build("traces", "prefixes")
    assert ready(lab, Scope("cross_cot", ["b"])) == [("read_traces", ["b|a", "b|a:redacted"])]
    lab.build()
    assert ready(lab) == [("summarize", [""])]


def test_work_in_flight_is_not_requested_twice_and_readers_wait_for_it(lab, loads):
    lab.build("items")
    writing = {("write_traces", Partition(source="a"))}
    assert ready(lab, running=writing) == [("write_traces", ["b"])]
    lab.build("traces", "prefixes")
    assert ready(lab, running=writing) == []
    reading = {("read_traces", Partition("a", source)) for source in "ab"}
    assert ready(lab, running=reading) == [("read_traces", ["b|a", "b|b"])]


def test_a_model_that_is_given_up_holds_up_no_other(lab, loads):
    lab.build("items", "traces", "prefixes")
    lab.set(models={"c": {"checkpoint": "./gone"}})
    assert ready(lab) == [("write_traces", ["c"])]
    assert ready(lab, skipped="c") == [("read_traces", ["a|a", "a|b"]), ("read_traces", ["b|a", "b|b"])]


def test_models_that_need_only_tables_share_a_run_and_one_with_work_has_its_own(built):
    built.set(cross_cot={"ece_bins": 4})
    assert ready(built) == [("read_traces", ["a|a", "a|b", "b|a", "b|b"])]
    built.set(models={"b": built.model("b", option_token_ids=[5, 6, 7])})
    assert sorted(ready(built)) == [("read_traces", ["a|a", "a|b"]), ("read_traces", ["b|a", "b|b"])]
