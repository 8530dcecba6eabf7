import pytest

from hlv_assets.engine.model import HostedModel, open_model
from hlv_assets.engine.protocol import ChatReply, ChatRequest
from hlv_assets.engine.server.hosted import ignored_settings
from hlv_assets.engine.spec import ModelSpec, ServerSpec
from hlv_assets.errors import HlvError
from hlv_assets_tests.engine.server.stand_ins import Status, ask, chat_completion, error, in_turn

REQUEST = ChatRequest([("user", "Q?")], 100, seed=3, logprobs=True)
UNKNOWN_WORDS = error(400, "Nein.")


def refusing(is_refused, refusal=UNKNOWN_WORDS):
    return lambda body: refusal if is_refused(body) else chat_completion(content="B")


def prompt(body):
    return body["messages"][-1]["content"]


@pytest.fixture
def exchange(serve):
    def run(*replies, request=REQUEST, retries=0, extra_body=None, **settings):
        """The API gives the replies in turn, or is the one function that is given."""
        server = serve({"/v1/chat/completions": replies[0] if callable(replies[0]) else in_turn(*replies)})
        api = ServerSpec("openai", server.url, retries=retries, extra_body=extra_body or {})
        model = open_model(ModelSpec("big", server=api, **settings))
        return ask(model.engine, request)[0], server.bodies

    return run


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_reasoning_under_either_name_with_no_content_is_the_same_trace(exchange, field):
    reply, _ = exchange(chat_completion("length", content=None, **{field: "maybe B\n"}))
    assert reply == ChatReply("maybe B", "", "length", 7)


@pytest.mark.parametrize(
    ("content", "finish", "template", "expected"),
    [
        ("<think>x</think>B", "stop", None, ("x", "B")),
        ("x\n</think>\n\nB", "stop", None, ("x", "B")),
        ("<seed:think>maybe B", "length", None, ("maybe B", "")),
        ("maybe B", "length", "think", ("maybe B", "")),
        ("B", "stop", "think", ("", "B")),
        ("B, since", "length", None, ("", "B, since")),
        ("x</think>B", "stop", "plain", ("", "x</think>B")),
    ],
)
def test_reasoning_inside_the_content_is_split_off(exchange, content, finish, template, expected):
    reply, _ = exchange(chat_completion(finish, content=content), template=template)
    assert (reply.reasoning, reply.content) == expected


def test_logprobs_cover_the_content_alone_and_are_all_known(exchange):
    steps = [("42", -5.0), ("</think>", -9999.0), (" 4", -0.5), ("2", -0.25), ("<|im_end|>", -0.1)]
    assert exchange(chat_completion(logprobs=steps, content="42"))[0].logprobs == [("4", -0.5), ("2", -0.25)]
    assert exchange(chat_completion(logprobs=[("4", -9999.0)], content="4"))[0].logprobs is None
    assert exchange(chat_completion(logprobs=[("5", -1.0)], content="4"))[0].logprobs is None


def test_the_models_settings_are_sent_and_no_others(exchange):
    _, bodies = exchange(
        chat_completion(content="B"),
        request=ChatRequest([("user", "Q?")], 100, temperature=0.0),
        system_prompt="Be brief.",
        sampling={"temperature": 0.6, "top_p": 0.9},
        template_args={"reasoning_effort": "high", "enable_thinking": True},
    )
    assert bodies[0] == {
        "model": "big",
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Q?"}],
        "max_tokens": 100,
        "temperature": 0.0,
        "top_p": 0.9,
        "seed": 0,
        "reasoning_effort": "high",
        "chat_template_kwargs": {"enable_thinking": True},
    }


def test_a_refused_field_is_dropped_only_if_the_experiment_stays_the_same(exchange, caplog):
    reply, bodies = exchange(refusing(lambda body: {"max_tokens", "logprobs"} & body.keys()))
    assert (reply.content, bodies[-1]["max_completion_tokens"], bodies[-1]["seed"]) == ("B", 100, 3)
    assert "does not take 'logprobs'" in caplog.text
    fixed = refusing(lambda body: "temperature" in body, error(400, "'temperature' does not support 0.7"))
    with pytest.raises(HlvError, match=r"'temperature' does not support.*extra_body: \{temperature: null"):
        exchange(fixed, sampling={"temperature": 0.7})


@pytest.mark.parametrize("refusal", [UNKNOWN_WORDS, error(400, "This model's maximum context length is 500 tokens.")])
def test_only_a_prompt_that_does_not_fit_alone_is_too_long(exchange, refusal):
    api = refusing(lambda body: len(prompt(body)) + body.get("max_tokens", 1) > 500, refusal)
    fits, too_long = (exchange(api, request=ChatRequest([("user", "x" * n)], 100))[0] for n in (450, 600))
    assert (fits.content, too_long.finish_reason) == ("B", "too_long")


@pytest.mark.parametrize("status", [400, 403])
def test_an_item_is_recorded_as_refused_only_while_other_prompts_are_answered(exchange, status):
    reply, _ = exchange(refusing(lambda body: prompt(body) == "Q?", error(status, "Nein.")))
    assert reply == ChatReply("", "", "refused", None)
    with pytest.raises(HlvError, match=f"HTTP {status}"):
        exchange(lambda _: error(status, "Nein."))


def test_a_key_that_runs_out_refuses_no_item(serve):
    spent = []
    server = serve({"/v1/chat/completions": refusing(lambda body: spent or prompt(body) == "Q?", error(403, "Nein."))})
    engine = open_model(ModelSpec("big", server=ServerSpec("openai", server.url))).engine
    assert ask(engine, REQUEST)[0].finish_reason == "refused"
    spent.append(True)
    with pytest.raises(HlvError, match="api_key_env"):
        ask(engine, REQUEST)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (chat_completion("content_filter: RECITATION", content="So"), "length"),
        (chat_completion("model_length", content="So"), "length"),
        (chat_completion(None, content="So"), "length"),
        (chat_completion("STOP", content="So"), "stop"),
        (chat_completion("length", content=None), "length"),
        ({"choices": [{"finish_reason": "content_filter: OTHER"}]}, "refused"),
        (chat_completion("stop", content=None, refusal="I cannot help."), "refused"),
    ],
)
def test_only_a_known_normal_end_is_a_stop(exchange, reply, expected):
    assert exchange(reply)[0].finish_reason == expected


def test_spent_credit_is_not_retried(exchange):
    spent = Status(429, {"error": {"message": "You exceeded your quota.", "code": "insufficient_quota"}})
    with pytest.raises(HlvError, match="credit is spent"):
        exchange(spent, chat_completion(content="B"), retries=1)


def test_a_model_that_the_api_does_not_list_is_refused_unless_it_is_named(serve):
    url = serve({"/api/v3/models": lambda _: {"data": [{"id": "small"}]}}).url + "/api/v3"
    with pytest.raises(HlvError, match="serves 'small', not 'big'"):
        open_model(ModelSpec("big", server=ServerSpec("openai", url)))
    assert isinstance(open_model(ModelSpec("big", server=ServerSpec("openai", url, model="big"))), HostedModel)
    url = serve({"/v1/models": lambda _: {"data": [{"id": "models/big"}]}}).url
    assert isinstance(open_model(ModelSpec("big", server=ServerSpec("openai", url))), HostedModel)


def test_a_403_about_logprobs_is_not_blamed_on_the_key(exchange):
    reply, bodies = exchange(refusing(lambda body: "logprobs" in body, error(403, "Nein.")))
    assert reply.content == "B" and "logprobs" not in bodies[-1]


def test_a_400_for_a_cap_that_was_reached_is_a_reply_cut_short(exchange):
    reached = error(400, "Could not finish the message because max_tokens or model output limit was reached.")
    assert exchange(reached)[0] == ChatReply("", "", "length", 100)


def test_a_cap_above_the_apis_own_is_lowered_to_it_once_for_all_requests(serve, caplog):
    server = serve({"/v1/chat/completions": refusing(lambda body: body["max_tokens"] > 8000)})
    engine = open_model(ModelSpec("big", server=ServerSpec("openai", server.url))).engine
    requests = [ChatRequest([("user", "Q?")], 32768, seed=seed) for seed in range(20)]
    assert {reply.content for reply in ask(engine, *requests)} == {"B"}
    assert {body["max_tokens"] for body in server.bodies if prompt(body) == "Q?"} == {32768, 8000}
    assert sum(prompt(body) != "Q?" for body in server.bodies) <= 20
    assert caplog.text.count("at most 8,000 tokens") == 1


def test_content_may_be_a_list_of_thinking_and_text(exchange):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "So "}, {"type": "text", "text": "B."}]}
    reply, _ = exchange(chat_completion(content=[thinking, {"type": "text", "text": "B"}]))
    assert (reply.reasoning, reply.content) == ("So B.", "B")


@pytest.mark.parametrize("fault", [error(502, "down").body, chat_completion("insufficient_system_resource")])
def test_a_passing_fault_inside_a_200_is_retried(exchange, fault):
    assert exchange(fault, chat_completion(content="B"), retries=1)[0].content == "B"


def test_a_lasting_fault_inside_a_200_is_not_retried(exchange):
    with pytest.raises(HlvError, match=r"HTTP 402.*no credit"):
        exchange(error(402, "no credit").body, chat_completion(content="B"), retries=1)


def test_extra_body_adds_fixes_and_leaves_out_fields(exchange):
    request, reply = ChatRequest([("user", "Q?")], 100, temperature=0.7), chat_completion(content="B")
    (body,) = exchange(reply, request=request, extra_body={"temperature": 1, "thinking": {"type": "enabled"}})[1]
    assert (body["temperature"], body["thinking"]) == (1, {"type": "enabled"})
    assert "temperature" not in exchange(reply, request=request, extra_body={"temperature": None})[1][0]


def test_a_setting_that_the_api_is_known_to_ignore_is_refused(exchange):
    ollama = chat_completion(content="B") | {"system_fingerprint": "fp_ollama"}
    exchange(ollama, sampling={"top_p": 0.9})
    exchange(chat_completion(content="B"), sampling={"top_k": 5})
    with pytest.raises(HlvError, match=r"known to ignore top_k for 'big'.*`extra_body: \{top_k: null\}`"):
        exchange(ollama, sampling={"top_k": 5})
    body = {"temperature": 1, "top_p": 0.9, "reasoning_effort": "low"}
    assert ignored_settings(body, "https://api.deepseek.com/v1", None, has_reasoned=True) == ["temperature", "top_p"]
    assert not ignored_settings(body, "https://api.deepseek.com/v1", None, has_reasoned=False)
    assert ignored_settings(body, "https://api.anthropic.com/v1", None, False) == ["reasoning_effort"]
    assert ignored_settings({"temperature": 1.5}, "https://api.anthropic.com/v1", None, False) == ["temperature"]
