from typing import get_args

import pytest

from hlv_assets.engine.protocol import GenerateRequest, Generation, ReadRequest, Sampling
from hlv_assets.engine.server import ServerEngine
from hlv_assets.engine.server.kinds import DIALECTS
from hlv_assets.engine.spec import ModelSpec, ServerKind, ServerSpec
from hlv_assets.errors import HlvError
from hlv_assets_tests.engine.families import small_chat
from hlv_assets_tests.engine.server.stand_ins import FakeSglang, ask, error


@pytest.fixture(scope="module")
def chat():
    return small_chat()


@pytest.fixture
def connect(serve, chat):
    def start(**fake):
        stand_in = serve(FakeSglang(chat, **fake).routes())
        server = ServerSpec("sglang", stand_in.url, retries=0)
        return ServerEngine.connect(ModelSpec("lab/small"), server, chat), stand_in

    return start


def test_every_kind_but_hosted_apis_has_a_dialect():
    assert {*DIALECTS, "openai"} == set(get_args(ServerKind))


def test_one_request_reads_the_options_and_the_top_tokens(connect):
    engine, server = connect(logprobs={token: -1 - token / 7 for token in range(30)})
    ((reading,),) = engine.read([[ReadRequest([1, 2], [0, 28])]])
    assert (reading.logits, reading.status, len(server.bodies)) == ([-1, -5], "ok", 1)
    assert [token for token, _ in reading.top] == list(range(10))


@pytest.mark.parametrize("incremental", [False, True])
def test_a_generation_ends_at_the_turn_a_stop_string_or_the_cap(connect, chat, incremental):
    text = chat.encode_text("xyz")
    engine, server = connect(script=[*text, *chat.eos_ids, *text], incremental=incremental)
    cool = GenerateRequest([1, 2], 9, Sampling(0.5), logprobs=True)
    assert ask(engine, cool, GenerateRequest([1], 9, stop=("xy",)), GenerateRequest([1], 1)) == [
        Generation(text, "stop", [-token / 1000 for token in text]),
        Generation(text[:2], "marker"),
        Generation(text[:1], "length"),
    ]
    settings = [body["sampling_params"] for body in server.bodies if body.get("stream")]
    assert all(each["no_stop_trim"] and not each["skip_special_tokens"] for each in settings)
    assert len({each["sampling_seed"] for each in settings}) == 2


def test_the_context_is_what_the_servers_memory_holds(connect):
    engine, server = connect(script=[70] * 20, context=8)
    assert ask(engine, GenerateRequest([1] * 5, 100)) == [Generation([70] * 3, "length")]
    server.routes["/generate"] = lambda _: error(400, "Input length (2 tokens) exceeds the maximum allowed length")
    assert ask(engine, GenerateRequest([1, 2], 1))[0].finish_reason == "too_long"


def test_another_model_and_an_aborted_reply_are_errors(connect):
    with pytest.raises(HlvError, match="serves 'other', not 'lab/small'"):
        connect(name="other")
    engine, server = connect()
    about = {"finish_reason": {"type": "abort", "message": "Aborted"}, "completion_tokens": 1}
    server.routes["/generate"] = lambda _: iter([{"output_ids": [5], "meta_info": about}])
    with pytest.raises(HlvError, match="did not finish"):
        ask(engine, GenerateRequest([1], 5))
