import math
import threading
from contextlib import nullcontext

import pytest

from hlv_assets.engine.protocol import GenerateRequest, Reading, ReadRequest, Sampling
from hlv_assets.engine.server import ServerEngine
from hlv_assets.engine.spec import ModelSpec, ServerSpec
from hlv_assets.errors import HlvError
from hlv_assets.progress import Progress
from hlv_assets_tests.engine.families import FAMILIES, small_chat
from hlv_assets_tests.engine.server.stand_ins import FakeVllm, ask, error
from hlv_assets_tests.projects import wait_until

BOS = "<|begin_of_text|>"


@pytest.fixture(scope="module")
def chat():
    return small_chat(FAMILIES["llama3_1"], "{{ bos_token }}{% for m in messages %}{{ m.content }}|{% endfor %}")


@pytest.fixture
def connect(serve, chat):
    def start(model=None, **fake):
        stand_in = serve(FakeVllm(**fake).routes())
        server = ServerSpec("vllm", f"{stand_in.url}/v1/", model=model, retries=0)
        return ServerEngine.connect(ModelSpec("lab/small"), server, chat), stand_in

    return start


def read(engine, prompt=(1, 2), options=(7, 8, 9)):
    return next(engine.read([[ReadRequest(prompt, options)]]))[0]


@pytest.mark.parametrize("takes_ids", [True, False], ids=["sentinel", "left out"])
def test_an_option_that_the_server_does_not_give_is_unknown(connect, takes_ids):
    engine, _ = connect(logprobs={7: -1.0, 8: -2.0}, takes_logprob_token_ids=takes_ids)
    assert read(engine) == Reading([-1.0, -2.0, None], 0.0, "unknown_option", False, [(7, -1.0), (8, -2.0)])


def test_a_program_reads_with_an_entropy_in_which_the_unlisted_tokens_are_one(connect):
    engine, _ = connect(logprobs={7: math.log(0.5), 8: math.log(0.25)})
    read, too_long = ask(engine, GenerateRequest([1, 2], 1, read=[8]), GenerateRequest([1] * 99_999, 1, read=[]))
    assert (read.tokens, read.reading.logits) == ([], [math.log(0.25)])
    assert read.entropy == pytest.approx(1.5 * math.log(2))
    assert (too_long.finish_reason, too_long.entropy) == ("too_long", None)


def test_logits_are_not_taken_for_log_probabilities(connect):
    with pytest.raises(HlvError, match="logprobs-mode"):
        read(connect(logprobs={7: 12.0})[0])


def test_a_group_is_read_in_cache_order_and_returned_in_its_own(connect):
    engine, server = connect(logprobs={7: -1.0, 8: -2.0})
    group = [ReadRequest([1, 2, 9], [7]), ReadRequest([5], [8]), ReadRequest([1, 2, 3], [8]), ReadRequest([5], [8])]
    (readings,) = engine.read([group])
    assert [reading.logits for reading in readings] == [[-1.0], [-2.0], [-2.0], [-2.0]]
    assert [body["prompt"] for body in server.bodies] == [[1, 2, 3], [1, 2, 9], [5]]


def test_the_request_holds_one_bos_and_every_sampling_setting(connect, chat):
    engine, server = connect()
    ask(engine, GenerateRequest(chat.reasoning_prompt("Q"), 20, Sampling(0.6, 5, 0.9, 0.1, 1.2)))
    (body,) = server.bodies
    assert chat.decode(body["prompt"]) == f"{BOS}Q|"
    names = ["max_tokens", "temperature", "top_k", "top_p", "min_p", "repetition_penalty"]
    assert [body[name] for name in names] == [20, 0.6, 5, 0.9, 0.1, 1.2]
    assert body["add_special_tokens"] is body["skip_special_tokens"] is False


@pytest.mark.parametrize(
    ("logprobs", "is_raw"), [({7: -1.0, 8: -2.0}, True), ({7: 0.0, 8: -9999.0}, False), ({7: 12.0, 8: 3.0}, False)]
)
def test_an_answers_tokens_are_not_scored_with_logits_or_processed_values(connect, logprobs, is_raw):
    engine, _ = connect(logprobs=logprobs)
    assert ask(engine, GenerateRequest([1], 1))[0].tokens == [0]
    with nullcontext() if is_raw else pytest.raises(HlvError, match="logprobs-mode"):
        ask(engine, GenerateRequest([1], 1, logprobs=True))


def test_samples_and_segments_get_their_own_seeds(connect):
    engine, server = connect()
    requests = [GenerateRequest([1] * length, 1, seed=seed) for seed in range(5) for length in (2, 3)]
    ask(engine, *requests, *requests)
    assert len({body["seed"] for body in server.bodies}) == 10


def test_the_served_model_is_checked(connect, caplog):
    with pytest.raises(HlvError, match=r"serves 'other', not 'lab/small'.*server\.model"):
        connect(name="other", root="lab/large")
    with pytest.raises(HlvError, match=r"serves the weights of 'lab/small-AWQ' as 'lab/small'.*server\.model"):
        connect(root="lab/small-AWQ")
    assert read(connect(name="nickname", logprobs={7: -1.0})[0], options=[7]).status == "ok"
    assert not caplog.text
    assert read(connect(model="other", name="other", root="/copy", logprobs={7: -1.0})[0], options=[7]).status == "ok"
    assert "/copy" in caplog.text


@pytest.mark.parametrize(
    "choice", [{"finish_reason": "abort", "token_ids": [5]}, {"finish_reason": "stop", "text": "no ids"}]
)
def test_an_unusable_completion_is_an_error(connect, choice):
    engine, server = connect()
    server.routes["/v1/completions"] = lambda _: {"choices": [choice]}
    with pytest.raises(HlvError, match=r"gave up on \(abort\)|did not answer as a current 'vllm' server"):
        ask(engine, GenerateRequest([1], 5))


def test_following_requests_are_answered_at_once_and_depth_first(connect):
    engine, server = connect(logprobs={7: -1.0, 8: -2.0}, context=4)

    def branching(prompt):
        return ReadRequest(prompt, [7], lambda reading: [branching([*prompt, token]) for token, _ in reading.top])

    ((plain, tree, later),) = engine.read([[ReadRequest([1, 2], [7]), branching([1, 2]), ReadRequest([1, 2, 3], [7])]])
    assert [body["prompt"] for body in server.bodies] == [[1, 2], [1, 2, 7], [1, 2, 8], [1, 2, 3]]
    assert not plain.followed and not later.followed
    assert [[leaf.status for leaf in branch.followed] for branch in tree.followed] == [["too_long"] * 2] * 2


def test_a_failure_among_following_requests_fails_their_reading_alone(connect):
    engine, server = connect(logprobs={7: -1.0})
    answer = server.routes["/v1/completions"]
    server.routes["/v1/completions"] = lambda body: error(500, "down") if 9 in body["prompt"] else answer(body)
    results = engine.read([[ReadRequest([1], [7], lambda _: [ReadRequest([1, 9], [7])]), ReadRequest([2], [7])]])
    assert [reading.status for reading in next(results)] == ["failed", "ok"]
    with pytest.raises(HlvError, match="down"):
        next(results)


@pytest.mark.parametrize(("step", "warnings"), [(0.125, 1), (0.1237, 0)])
def test_logits_that_are_rounded_to_bfloat16_are_reported_once(connect, caplog, step, warnings):
    engine, _ = connect(logprobs={token: -0.731 - step * token for token in range(12)})
    read(engine)
    read(engine)
    assert caplog.text.count("head_dtype") == warnings


def test_progress_counts_the_tokens_of_a_reply_that_is_under_way(connect):
    (engine, server), seen = connect(), threading.Event()

    def slow(body):
        yield {"choices": [{"token_ids": [70, 71, 72], "finish_reason": None}]}
        seen.wait()
        yield {"choices": [{"token_ids": [73], "finish_reason": "length"}]}

    server.routes["/v1/completions"] = slow
    progress = Progress("traces", 1, "traces", engine)
    assert "tokens" not in progress.line()
    asking = threading.Thread(target=ask, args=(engine, GenerateRequest([1], 4)), daemon=True)
    asking.start()
    wait_until(lambda: "0/1 traces, 3 tokens at" in progress.line(), "tokens are counted", 60, 0.01)
    seen.set()
    asking.join()
    assert engine.tokens_computed == 4


@pytest.mark.parametrize(
    ("last", "message"), [([], "did not finish"), ([{"error": {"message": "engine died", "code": 500}}], "engine died")]
)
def test_a_stream_that_breaks_off_is_no_reply(connect, last, message):
    engine, server = connect()
    server.routes["/v1/completions"] = lambda _: iter([{"choices": [{"token_ids": [70]}]}, *last])
    with pytest.raises(HlvError, match=f"{message}.*Gave up"):
        ask(engine, GenerateRequest([1], 5))
    assert engine.tokens_computed == 0
