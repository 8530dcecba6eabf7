from types import SimpleNamespace

import pytest

from hlv_assets.engine.model import Model
from hlv_assets.engine.protocol import Generation
from hlv_assets.studies.cross_cot.config import CrossCotConfig
from hlv_assets.studies.cross_cot.items import Item
from hlv_assets.studies.cross_cot.traces import write_traces
from hlv_assets_tests.engine.families import CHATML, PLAIN, QWEN, small_chat

ITEM = Item("d", "u", "Which one?", ("x", "y"), (0.5, 0.5))
CONFIG = CrossCotConfig(reason_first="Reason first.")


def trace_of(family, output, finish_reason):
    """The trace of a model that writes `output`, and the prompt that it was given."""
    chat = small_chat(family, CHATML, template="think" if family.markers else None)
    program = []
    engine = SimpleNamespace(run=program.extend)
    write_traces(Model(None, chat, engine), CONFIG, [(ITEM, 0)])
    (request,) = next(program[0])
    with pytest.raises(StopIteration) as end:
        program[0].send([Generation(chat._encode(output), finish_reason)])
    return end.value.value, chat.decode(request.prompt)


@pytest.mark.parametrize(
    ("output", "finish_reason", "reasoning", "answer"),
    [
        ("<think>maybe B", "length", "maybe B", None),
        ("x</think>B", "stop", "x", "B"),
        ("so\n\nAnswer: A\nor not</think>B", "stop", "so\n\nAnswer: A\nor not", "B"),
    ],
)
def test_a_reasoning_models_trace_is_its_reasoning_alone(output, finish_reason, reasoning, answer):
    trace, prompt = trace_of(QWEN, output, finish_reason)
    assert (trace.reasoning, trace.answer, trace.finish_reason) == (reasoning, answer, finish_reason)
    assert "Reason first." not in prompt


def test_a_model_without_markers_is_told_to_reason_and_its_whole_reply_is_the_trace():
    trace, prompt = trace_of(PLAIN, "so it is B", "stop")
    assert (trace.reasoning, trace.answer) == ("so it is B", None)
    assert "Which one?\n\nReason first." in prompt
