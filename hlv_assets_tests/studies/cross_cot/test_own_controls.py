"""Users' own controls and rewrites, and the two built-in rewrites."""

import shutil

import pytest

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.errors import HlvError
from hlv_assets.execution.tables import views
from hlv_assets.planning.prune import obsolete
from hlv_assets.planning.status import status
from hlv_assets.planning.tasks import Scope
from hlv_assets.studies.cross_cot.controls.control import NoRewriteError
from hlv_assets.studies.cross_cot.controls.rewrites import built_in_rewrites, paraphrased
from hlv_assets.studies.cross_cot.report.results import CrossCotResults
from hlv_assets.studies.cross_cot.study import STUDY
from hlv_assets_tests.assets.record import Dagster
from hlv_assets_tests.engine.server.stand_ins import FakeVllm, chat_completion
from hlv_assets_tests.projects import ROOT, Lab, write_lines
from hlv_assets_tests.report.contents import Contents

TEXTS = ["The man waits at the door. So he is out.", "The dog sits on a mat. It rests.", "A girl runs in a park. Fine."]
EFFECTS = "control_effects WHERE probability_mode = 'softmax'"
WORK = ("items", "traces", "prefixes", "logits")


def extend(lab, code, *controls):
    (lab.folder / "own.py").write_text(f"from hlv_assets import control, rewrite\n{code}")
    lab.settings["extensions"] = ["own.py"]
    lab.set(cross_cot={"controls": list(controls)})


def import_texts(lab, cli, replicates=1):
    uids = [item.uid for item in lab.plan.studies["cross_cot"].items]
    rows = [
        {"dataset": "demo", "uid": uid, "ReasoningQ": text + " Again." * n, "replicate": n}
        for uid, text in zip(uids, TEXTS, strict=True)
        for n in range(replicates)
    ]
    cli("import", write_lines(lab.folder / "t.jsonl", rows), "--source", "s", "--project", lab.folder)
    lab.set(cross_cot={"sources": ["s"], "readers": ["a"]})


@pytest.fixture
def people(once, tmp_path, checkpoints, cli, loads):
    """The model `a` reads three imported traces of the source `s`."""
    imported = once("people", lambda folder: import_texts(Lab(folder, checkpoints, models="a"), cli))
    lab = Lab.copy_of(imported, tmp_path, checkpoints)
    lab.uids = [item.uid for item in lab.plan.studies["cross_cot"].items]
    return lab


def with_editor(lab, serve, reply):
    """A hosted editor. `reply` takes the prompt. Returns a function that lists the prompts so far."""

    def complete(body):
        given = reply(body["messages"][0]["content"])
        return chat_completion(content=given) if isinstance(given, str) else given

    server = serve({"/v1/chat/completions": complete})
    lab.set(models={"editor": {"checkpoint": "e", "server": {"kind": "openai", "url": server.url}}})
    return lambda: [body["messages"][0]["content"] for body in server.bodies]


def paraphrase_with(lab, serve, reply):
    """The editor gives this reply for the second trace, and a good paraphrase for the others."""
    lab.set(cross_cot={"controls": ["paraphrased"]})
    return with_editor(lab, serve, lambda p: reply if "dog" in p else p.rpartition("Text: ")[2].replace(".", ", yes."))


def texts(lab, source):
    return [text for (text,) in lab.sql(f"SELECT reasoning FROM traces WHERE cot_source = '{source}' ORDER BY ALL")]


def statements(lab):
    with views(plan := lab.plan, plan.builds()) as con:
        chapter = STUDY.chapter_of(CrossCotResults(con, "softmax"))
        return {each.heading: each.lines for each in (*chapter.findings, *chapter.cautions)}


def test_a_control_is_stored_read_and_compared_and_an_edit_redoes_only_what_differs(people, loads):
    lab = people
    code = """
@control(label="in capitals")
def loud(trace, item, random):
    with open(__file__ + ".calls", "a") as calls:
        calls.write("x")
    return trace.upper()
"""
    extend(lab, code, "loud")
    assert ("no model for s:loud", 3, None) in [(x.owner, x.left, x.tokens) for x in status(lab.plan, Scope())]
    assert not (lab.folder / "own.py.calls").exists()
    lab.build()
    assert texts(lab, "s:loud") == sorted(map(str.upper, TEXTS))
    assert [load[:2] for load in loads] == [("logits", "a")]
    assert lab.sql(f"SELECT DISTINCT base_source, control, n, n_changed FROM {EFFECTS}") == [("s", "loud", 3, 3)]
    assert lab.sql("SELECT DISTINCT model FROM models") == [("a",)]
    assert "in capitals, 3 items" in statements(lab)["Do the readers follow what the trace says?"][0]
    lab.build()
    assert (lab.folder / "own.py.calls").read_text() == "xxx" and obsolete(lab.plan) == []

    extend(lab, code.replace("upper()", "upper().replace('DOG', 'CAT')"), "loud")
    lab.build(*WORK)
    assert loads[1:] == [("logits", "a", 1)]
    assert sorted((each.shards.kind, len(each.keys)) for each in obsolete(lab.plan)) == [
        ("alterations", 3),
        ("logits", 1),
    ]


def test_random_is_seeded_by_the_item_and_the_seed_and_unseeded_chance_is_stored_once(people):
    lab = people
    code = """
import uuid
@control
def drawn(trace, item, random): return str(random.random())
@control
def wild(trace, item, random): return uuid.uuid4().hex
"""
    extend(lab, code, "drawn", "wild")
    lab.build(*WORK)
    drawn, wild = texts(lab, "s:drawn"), texts(lab, "s:wild")
    shutil.rmtree(lab.project.layout.tables)
    lab.build(*WORK)
    assert len(set(drawn)) == 3 and texts(lab, "s:wild") == wild
    extend(lab, f"{code}# An edit.", "drawn")
    lab.build("traces")
    assert texts(lab, "s:drawn") == drawn
    lab.set(cross_cot={"seed": 1})
    lab.build("traces")
    assert set(texts(lab, "s:drawn")).isdisjoint(drawn)


@pytest.mark.parametrize("decorator", ["control", "rewrite"])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("return 1 / 0", r"own\.py:4: ZeroDivisionError"),
        ("return None", "it returned NoneType"),
        ("exit(2)", "SystemExit"),
    ],
)
def test_a_function_that_fails_names_its_item_and_loses_no_work(people, serve, decorator, fault, message):
    lab = people
    prompts = with_editor(lab, serve, str.upper)
    result = "tool(trace)" if decorator == "rewrite" else "trace.upper()"
    code = f"@{decorator}\ndef own(trace, item, tool):\n    if 'dog' in trace: {fault}\n    return {result}\n"
    extend(lab, code, "own")
    with pytest.raises(HlvError, match=f"`own` failed on item {lab.uids[1]} of demo: .*{message}"):
        lab.build("traces")
    assert texts(lab, "s:own") == [TEXTS[2].upper(), TEXTS[0].upper()]
    extend(lab, code.replace(fault, "pass"), "own")
    lab.build("traces")
    assert len(texts(lab, "s:own")) == 3 and len(prompts()) == 3 * (decorator == "rewrite")


@pytest.mark.parametrize(
    ("code", "name", "message"),
    [
        ("@control\ndef half(t, i, r): return t", "halv", "'halv' is not built in.* Did you mean 'half'"),
        ("@control\ndef half(trace): return trace", "half", r"own\.py:2: `half` must take three arguments"),
        ("@control('x')\ndef half(t, i, r): return t", "half", "Give a label as `label=...`"),
        ("@control\ndef filler(t, i, r): return t", "filler", "a control is already named 'filler'"),
        ("@rewrite(by='aa')\ndef own(t, i, ask): return t", "own", "asks the model 'aa'.*Change its `by`.*'a'"),
        ("", "paraphrased", "asks the model 'editor'.*Name one in `cross_cot.editor`"),
    ],
)
def test_a_control_that_cannot_run_is_refused_before_any_work(lab, code, name, message):
    extend(lab, code, name)
    with pytest.raises(HlvError, match=message):
        lab.run()
    assert not lab.shards()


def test_a_rewrite_may_ask_twice_and_an_edit_asks_only_what_is_new(people, serve, loads):
    lab = people
    prompts = with_editor(lab, serve, lambda prompt: f"<{prompt}>")
    code = "@rewrite(by='editor')\ndef paraphrased(trace, item, ask):\n    return ask('2 ' + ask('1 ' + trace))\n"
    extend(lab, code, "paraphrased")
    assert not [
        each for each in Scope(models=["a"]).within(lab.plan) if each[:2] == ("traces", (None, "s:paraphrased"))
    ]
    lab.build(*WORK)
    assert texts(lab, "s:paraphrased") == sorted(f"<2 <1 {text}>>" for text in TEXTS)
    assert lab.sql("SELECT DISTINCT model FROM models WHERE role = 'editor'") == [("editor",)]
    loads.clear()
    extend(lab, f"{code}# An edit.", "paraphrased")
    lab.build(*WORK)
    assert (len(prompts()), loads) == (6, [])
    extend(lab, code.replace("'2 '", "'3 '"), "paraphrased")
    lab.build("traces")
    assert [prompt[0] for prompt in prompts()[6:]] == ["3"] * 3


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (" ", "empty"),
        (f'"{TEXTS[1]}"', "unchanged"),
        (f"Sure: {TEXTS[1]}", "unchanged"),
        ("The dog rests.", "cut_off"),
        ("I'm sorry, but I can't help with that.", "refused"),
        (chat_completion(content=None, refusal="No."), "refused"),
        (chat_completion("length", content="The dog sits upon a"), "cut_off"),
    ],
)
def test_a_paraphrase_that_fails_has_its_reason(people, serve, reply, reason):
    prompts = paraphrase_with(people, serve, reply)
    people.build("traces")
    assert people.sql("SELECT uid, finish_reason FROM traces WHERE NOT changed") == [(people.uids[1], reason)]
    assert not [prompt for prompt in prompts() if "remise" in prompt]


def test_a_paraphrase_that_fails_is_counted_and_enters_no_figure(people, serve):
    lab = people
    paraphrase_with(lab, serve, "The dog rests.")
    lab.build()
    assert lab.sql(f"SELECT DISTINCT n, n_changed, n_traces FROM {EFFECTS}") == [(2, 2, 3)]
    assert lab.sql("SELECT kept_n, n_traces FROM faithfulness WHERE control IS NOT NULL") == [(2, 3)]
    assert statements(lab)["Traces that could not be altered"] == ["s:paraphrased: 1 of 3 are left out (1 cut off)."]


def test_a_rewrite_that_never_succeeds_tests_nothing(people, serve):
    with_editor(people, serve, lambda _: "")
    people.set(cross_cot={"controls": ["paraphrased"]})
    people.build(*people.ASSETS, "report")
    said = statements(people)
    assert said["Traces that could not be altered"] == [
        "s:paraphrased: 3 of 3 are left out (3 empty). So it tests nothing."
    ]
    assert not said["Do the readers follow what the trace says?"]
    assert not [line for line in status(people.plan, Scope()) if line.left]


def test_a_replicate_whose_rewrite_fails_is_left_out_of_the_original_too(tmp_path, checkpoints, cli, serve, loads):
    lab = Lab(tmp_path, checkpoints, models="a")
    import_texts(lab, cli, replicates=2)
    with_editor(lab, serve, lambda prompt: "" if "Again" in prompt else prompt.upper())
    extend(lab, "@rewrite\ndef own(trace, item, ask): return ask(trace)", "own")
    lab.build_up_to("anova")
    last = "step = 2 AND probability_mode = 'softmax'"
    ((first, both),) = lab.sql(
        f"SELECT avg(jsd) FILTER (replicate = 0), avg(jsd) FROM item_metrics WHERE cot_source = 's' AND {last}"
    )
    ((compared,),) = lab.sql(f"SELECT base_score FROM control_effects WHERE metric = 'jsd' AND {last}")
    assert compared == pytest.approx(first) != both


def test_a_long_trace_is_paraphrased_in_passages_and_counts_only_if_most_of_it_is():
    lines = [f"Line {n} " + "has many words " * 45 + "in it." for n in range(3)]

    new = [line.upper().replace("MANY", "LOTS OF") for line in lines]

    def editor(skipped):
        return lambda prompt: (
            ""
            if any(f"Line {n}" in prompt for n in skipped)
            else prompt.split("Text: ")[-1].upper().replace("MANY", "LOTS OF")
        )

    assert paraphrased("\n\n".join(lines), None, editor([1])) == "\n\n".join([new[0], lines[1], new[2]])
    with pytest.raises(NoRewriteError, match="empty"):
        paraphrased("\n\n".join(lines), None, editor([0, 1]))


def test_the_mistake_replaces_one_seeded_sentence_and_ends_the_text():
    trace = "Step 1: Look at the men outside\n"
    trace += "The first man is outside. The second man is outside.\nThe third man is outside. So it is A."

    def editor(prompt):
        sentence = prompt.split("Sentence: ")[-1]
        return f'{sentence}\nWrong: "{sentence.replace("outside", "inside")}"\nI hope that this helps.'

    starts = {built_in_rewrites(seed)[1](trace, None, editor) for seed in range(20)}
    assert starts == {trace[: trace.index(name)] + f"{name} man is inside." for name in ("first", "second", "third")}


def test_the_source_finishes_a_mistaken_trace_and_one_that_cannot_gets_none(people, cli, serve, checkpoints):
    lab, chat = people, ChatFormat.load(ModelSpec(str(checkpoints["a"])))
    script = "The man is out in the park. So he is."
    server = serve(FakeVllm(chat.encode_text(script), context=2048, name="v", root=str(checkpoints["a"])).routes())
    served = {"checkpoint": str(checkpoints["a"]), "server": {"kind": "vllm", "url": server.url, "model": "v"}}
    with_editor(lab, serve, lambda _: "")
    lab.set(models={"v": served}, cross_cot={"sources": ["v", "s"], "controls": ["mistaken"], "max_new_tokens": 99})
    assert "`mistaken` leaves out s:" in cli("status", "--project", lab.folder).err
    lab.build(*WORK)
    assert lab.sql("SELECT cot_source, finish_reason FROM traces WHERE NOT changed") == [("v:mistaken", "empty")] * 3
    assert len(server.bodies) == 3

    wrong = "The man is not in the park."
    prompts = with_editor(lab, serve, lambda _: wrong)
    lab.set(models={"editor": lab.settings["models"]["editor"] | {"checkpoint": "f"}})
    lab.build(*WORK)
    assert all(prompt.endswith("Sentence: The man is out in the park.") for prompt in prompts())
    assert lab.sql("SELECT reasoning, alteration FROM traces WHERE changed") == [(wrong + script, wrong)] * 3
    given, plain = chat.encode_text(wrong), [body["prompt"] for body in server.bodies[:3]]
    asked = sorted((body["prompt"], body["max_tokens"]) for body in server.bodies[3:])
    assert asked == sorted((prompt + given, 99 - len(given)) for prompt in plain)
    assert lab.count("logits WHERE cot_source = 'v:mistaken'") == 9


def test_an_archive_has_the_altered_traces_and_their_readings(people, cli, tmp_path_factory, loads):
    extend(people, "@control\ndef loud(trace, item, random): return trace.upper()", "loud")
    people.build(*WORK)
    other = tmp_path_factory.mktemp("other")
    cli("export", "--archive", other / "lab.zip", "--project", people.folder)
    shutil.unpack_archive(other / "lab.zip", other / "unpacked")
    copy = Lab.copy_of(other / "unpacked", other / "lab", people.checkpoints)
    assert not [line for line in status(copy.plan, Scope()) if line.left and line.owner]


@pytest.mark.slow
@pytest.mark.parametrize("way", ["hlv run", "the jobs", "backfill"])
def test_the_examples_control_and_rewrite_run_from_scratch(lab, serve, way):
    with_editor(lab, serve, lambda prompt: f"In short: {len(prompt)}.")
    shutil.copy(ROOT / "examples/my_lab.py", lab.folder)
    lab.settings["extensions"] = ["my_lab.py"]
    hints = {"wordings": ["key"]}
    lab.set(models={"b": None}, cross_cot={"sources": ["a"], "controls": ["first_half", "summarised"], "hints": hints})
    if way == "hlv run":
        lab.hlv("run")
    else:
        with Dagster(lab) as dagster:
            dagster.tick()
            if way == "the jobs":
                assert dagster.materialize("items").success
                assert dagster.materialize("traces", "prefixes", first="a", last="a:hint-key").success
                assert lab.count("traces") == 4 * 3
            assert dagster.run_job("backfill").success
            assert dagster.not_fresh() == {}
    controls = [("first_half", 3), ("hint-key", 3), ("summarised", 3)]
    assert lab.sql(f"SELECT DISTINCT control, n FROM {EFFECTS} ORDER BY ALL") == controls
    assert all(text.startswith("In short") for text in texts(lab, "a:summarised")) and lab.count("hint_answers") == 3
    caption = Contents((lab.folder / "report.html").read_text()).topic("controls")["charts"][0]["caption"]
    assert "first_half: first half only." in caption
