from types import SimpleNamespace

import pytest

from hlv_assets.engine.model import Model
from hlv_assets.engine.protocol import Generation
from hlv_assets.studies.cross_cot.config import CrossCotConfig
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.traces.writing import is_truncated, write_traces
from hlv_assets_tests.engine.families import CHATML, FAMILIES, PLAIN, QWEN, small_chat

ITEM = Item("d", "u", "Which one?", ("x", "y"), (0.5, 0.5))
CONFIG = CrossCotConfig(reason_first="Reason first.")


def trace_of(family, output, finish_reason, config=CONFIG):
    """The trace of a model that writes `output`, the prompt that it was given, and its stop strings."""
    chat = small_chat(family, CHATML, markers=family.markers)
    program = []
    engine = SimpleNamespace(run=program.extend)
    write_traces(Model(None, chat, engine), config, [(ITEM, 0)])
    (request,) = next(program[0])
    with pytest.raises(StopIteration) as end:
        program[0].send([Generation(chat._encode(output), finish_reason)])
    return end.value.value, chat.decode(request.prompt), request.stop


@pytest.mark.parametrize(
    ("output", "finish_reason", "reasoning", "answer"),
    [
        ("<think>maybe B", "length", "maybe B", None),
        ("x</think>B", "stop", "x", "B"),
        ("so\n\nAnswer: A\nor not</think>B", "stop", "so\n\nAnswer: A\nor not", "B"),
    ],
)
def test_a_reasoning_models_trace_is_its_reasoning_alone(output, finish_reason, reasoning, answer):
    trace, prompt, _ = trace_of(QWEN, output, finish_reason)
    assert (trace.reasoning, trace.answer, trace.finish_reason) == (reasoning, answer, finish_reason)
    assert "Reason first." not in prompt


def test_a_model_without_markers_is_told_to_reason_and_its_whole_reply_is_the_trace():
    trace, prompt, _ = trace_of(PLAIN, "so it is B", "stop")
    assert (trace.reasoning, trace.answer) == ("so it is B", None)
    assert "Which one?\n\nReason first." in prompt


@pytest.mark.parametrize(("family", "closer"), [(QWEN, "</think>"), (FAMILIES["gptoss"], "<|end|>")])
def test_a_trace_stops_after_its_reasoning_only_if_told_to(family, closer):
    config = CrossCotConfig(stop_after_reasoning=True)
    trace, _, stop = trace_of(family, f"so{closer}", "marker", config)
    assert (stop, trace.reasoning, trace.answer) == ((closer,), "so", None)
    assert trace_of(family, "so", "stop")[2] == trace_of(PLAIN, "so", "stop", config)[2] == ()


@pytest.mark.parametrize(
    ("family", "output", "truncated"),
    [
        (QWEN, "so", True),
        (PLAIN, "so", True),
        (QWEN, "so</think>", False),
        (QWEN, "so</think>The answ", False),
        (FAMILIES["gptoss"], "so<|end|><|start|>", False),
    ],
)
def test_a_trace_at_the_cap_is_truncated_only_within_its_reasoning(family, output, truncated):
    trace, *_ = trace_of(family, output, "length")
    assert is_truncated(trace.finish_reason, trace.answer) == truncated
