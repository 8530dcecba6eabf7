import asyncio
import json
import logging
import signal
import threading
import traceback
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from itertools import count, islice

import pytest

from hlv_assets.engine.protocol import ChatRequest
from hlv_assets.engine.server import HostedEngine
from hlv_assets.engine.server.client import retry_after
from hlv_assets.engine.server.session import Session
from hlv_assets.engine.spec import ModelSpec, ServerSpec
from hlv_assets.errors import HlvError
from hlv_assets_tests.engine.server.stand_ins import Status, ask, chat_completion, error, in_turn

REQUEST = ChatRequest([("user", "Q?")], 10)
FINE = chat_completion(content="B")
KEY = "made-up/key-0123456789"


@pytest.fixture
def engine_for(serve):
    def start(route, **settings):
        server = serve({"/v1/chat/completions": route})
        return HostedEngine(ModelSpec("big"), ServerSpec("openai", server.url, **settings)), server

    return start


@pytest.fixture
def waits(monkeypatch):
    """The pauses between retries, which are recorded instead of taken."""
    seconds = []

    async def sleep(delay):
        seconds.append(delay)

    monkeypatch.setattr("asyncio.sleep", sleep)
    return seconds


@pytest.fixture
def never():
    event = threading.Event()
    yield event
    event.set()


def test_retries_back_off_and_obey_retry_after(engine_for, waits):
    engine, _ = engine_for(in_turn(Status(503), Status(502), Status(429, headers={"Retry-After": "90"}), FINE))
    assert ask(engine, REQUEST)[0].content == "B"
    assert 0 < waits[0] < waits[1] < waits[2] == 90


def test_retry_after_is_seconds_or_a_date():
    later = format_datetime(datetime.now(UTC) + timedelta(minutes=30), usegmt=True)
    assert retry_after(later) == pytest.approx(1800, abs=120)
    headers = ["2", "1.5", "", "soon", "-3", "nan", "Sun, 06 Nov 1994 08:49:37 GMT", "9999999"]
    assert [retry_after(header) for header in headers] == [2, 1.5, 0, 0, 0, 0, 0, 3600]


@pytest.mark.parametrize(
    ("reply", "attempts", "message"),
    [
        (error(500, "out of memory"), 3, "out of memory.*Gave up after 2 retries"),
        (error(404, "no such model"), 1, "HTTP 404.*no such model"),
        (Status(200, "<html>Log in</html>"), 1, "did not answer as"),
    ],
)
def test_a_server_error_is_an_error(engine_for, waits, reply, attempts, message):
    engine, server = engine_for(lambda _: reply, retries=2)
    with pytest.raises(HlvError, match=message):
        ask(engine, REQUEST)
    assert len(server.bodies) == attempts


def test_a_silent_server_times_out(engine_for, never):
    engine, _ = engine_for(lambda _: never.wait(), timeout=0.2, retries=0)
    with pytest.raises(HlvError, match=r"Timeout.*server\.timeout"):
        ask(engine, REQUEST)


@pytest.mark.parametrize("status", [200, 400, 401, 500])
def test_the_key_is_sent_but_reaches_no_log_or_error(engine_for, waits, monkeypatch, caplog, status):
    monkeypatch.setenv("HLV_TEST_KEY", KEY + "\n")
    caplog.set_level(logging.DEBUG)
    echo = Status(status, json.dumps({"error": f"bad key {KEY}"}).replace("/", "\\/"))
    engine, server = engine_for(lambda _: echo, api_key_env="HLV_TEST_KEY", retries=1)
    with pytest.raises(HlvError) as raised:
        ask(engine, REQUEST)
    assert server.authorization == f"Bearer {KEY}"
    assert "0123456789" not in caplog.text + "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    ("url", "variable", "message"),
    [
        ("127.0.0.1:8000", None, "not an HTTP address"),
        ("http://me:0123456789@127.0.0.1", None, "password"),
        ("http://127.0.0.1", "HLV_TEST_UNSET", "HLV_TEST_UNSET"),
        ("http://127.0.0.1", KEY, "not the key itself"),
    ],
)
def test_bad_server_settings_are_refused_before_any_request(url, variable, message):
    with pytest.raises(HlvError, match=message) as raised:
        Session(ServerSpec("vllm", url, api_key_env=variable))
    assert "0123456789" not in str(raised.value)


@pytest.mark.parametrize(("programs", "requests"), [(1, 12), (12, 1), (3, 4)])
def test_requests_in_flight_reach_the_bound_and_never_pass_it(engine_for, programs, requests):
    together, places = threading.Barrier(3, timeout=30), threading.Semaphore(3)

    def route(_):
        if not places.acquire(blocking=False):
            return error(400, "too many at once")
        if together.wait() == 0:
            threading.Event().wait(0.05)  # Gives a request beyond the bound the time to arrive.
        together.wait()
        places.release()
        return FINE

    def program():
        return len((yield [REQUEST] * requests))

    engine, _ = engine_for(route, concurrency=3, retries=0)
    assert list(engine.run(program() for _ in range(programs))) == [requests] * programs


def test_programs_are_drawn_lazily_and_a_slow_one_holds_up_no_other(engine_for, never):
    engine, _ = engine_for(lambda body: never.wait() if body["seed"] == 0 else FINE, concurrency=2)
    drawn = count()

    def program(seed):
        assert (yield []) == []
        if seed != 2:
            yield [ChatRequest([("user", "Q?")], 10, seed=seed)]
        return seed

    assert list(islice(engine.run(map(program, drawn)), 4)) == [1, 2, 3, 4]
    assert next(drawn) == 5


def test_groups_come_back_in_order_and_each_has_a_lane_to_itself():
    busy = set()

    async def answer(number, lane):
        assert lane in {0, 1, 2} - busy
        busy.add(lane)
        for _ in range(50 * (number % 4)):
            await asyncio.sleep(0)
        busy.remove(lane)
        return number

    with Session(ServerSpec("vllm", "http://127.0.0.1"), lanes=3) as session:
        assert list(islice(session.map(answer, count()), 30)) == list(range(30))


def test_ctrl_c_does_not_wait_for_the_server(engine_for, never):
    def interrupt(_):
        never.wait(0.2)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        never.wait()

    engine, _ = engine_for(interrupt)
    # A test run in the background of a shell starts with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            ask(engine, REQUEST)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert "hlv-server" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.parametrize(("message", "turns"), [("Context size has been exceeded.", True), ("Compute error.", False)])
def test_requests_take_turns_once_slots_have_filled_a_shared_context(engine_for, waits, caplog, message, turns):
    first, second = threading.Barrier(2), threading.Barrier(2)

    def route(body):
        if len(server.bodies) <= 2:
            first.wait()
            return error(500, message)
        try:
            second.wait(0.3 if turns else 60)
        except threading.BrokenBarrierError:
            return chat_completion(content="alone")
        return chat_completion(content="together")

    engine, server = engine_for(route)
    assert {reply.content for reply in ask(engine, REQUEST, REQUEST)} == {"alone" if turns else "together"}
    assert caplog.text.count("--parallel") == turns
