"""Loopback servers that answer in the shapes of vLLM, SGLang and OpenAI-compatible chat APIs."""

import json
import socket
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Status:
    """A reply other than 200 with JSON."""

    code: int
    body: object = ""
    headers: dict = field(default_factory=dict)


class StandIn(ThreadingHTTPServer):
    """Answers each path with `routes[path](body)`, and records what was posted. A generator's reply is streamed."""

    def __init__(self, routes, port=0, unix_socket=None):
        if unix_socket:
            self.address_family, self.server_port = socket.AF_UNIX, None
            self.server_bind = lambda: self.socket.bind(unix_socket)
        super().__init__(("127.0.0.1", port), Handler)
        self.routes, self.bodies, self.authorization = routes, [], None
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose in these tests."""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(None)

    do_HEAD = do_GET

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        self.answer(body)

    def answer(self, body):
        self.server.authorization = self.headers.get("Authorization")
        reply = self.server.routes.get(self.path, lambda _: Status(404, {"detail": "Not Found"}))(body)
        if isinstance(reply, Iterator):
            self.stream(reply)
            return
        reply = reply if isinstance(reply, Status) else Status(200, reply)
        data = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.send_response(reply.code)
        for name, value in {"Content-Length": len(data), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def stream(self, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream; charset=utf-8")
        self.end_headers()
        for event in events:
            self.wfile.write(f"data: {json.dumps(event, ensure_ascii=False)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *args):
        """Keeps the test output clean."""


def error(code, message):
    return Status(code, {"error": {"message": message, "type": "BadRequestError", "param": None, "code": code}})


def in_turn(*replies):
    remaining = iter(replies)
    return lambda body: next(remaining)


@dataclass
class FakeVllm:
    """vLLM's completions over a model that always writes `script` and predicts `logprobs`.

    It is for the replies that a real one cannot be made to give. The protocol itself is tested in `real_vllm`.
    """

    script: list = field(default_factory=list)
    logprobs: dict = field(default_factory=dict)
    context: int = 64
    name: str = "lab/small"
    root: str = "lab/small"
    takes_logprob_token_ids: bool = True

    def routes(self):
        card = {"id": self.name, "object": "model", "root": self.root, "max_model_len": self.context}
        return {"/v1/models": lambda _: {"object": "list", "data": [card]}, "/v1/completions": self.complete}

    def complete(self, body):
        tokens = (self.script or [0])[: body["max_tokens"]]
        logprobs = None if body["logprobs"] is None else self._logprobs(body, tokens)
        return {"choices": [{"token_ids": tokens, "finish_reason": "length", "logprobs": logprobs}]}

    def _logprobs(self, body, tokens):
        listed = sorted(self.logprobs, key=self.logprobs.get, reverse=True)[: body["logprobs"]]
        if self.takes_logprob_token_ids:
            listed = body.get("logprob_token_ids") or listed
        top = {f"token_id:{token}": self.logprobs.get(token, -9999.0) for token in listed}
        return {"token_logprobs": [-token / 1000 for token in tokens], "top_logprobs": [top] * len(tokens)}


@dataclass
class FakeSglang:
    """SGLang's /generate, defaults included, over the same kind of model as `FakeVllm`."""

    chat: object
    script: list = field(default_factory=list)
    logprobs: dict = field(default_factory=dict)
    context: int = 64
    name: str = "lab/small"
    incremental: bool = False

    def routes(self):
        card = {"id": self.name, "root": self.name, "max_model_len": 10 * self.context}
        return {
            "/v1/models": lambda _: {"object": "list", "data": [card]},
            "/server_info": lambda _: {"max_req_input_len": self.context},
            "/generate": self.generate,
        }

    def generate(self, body):
        settings = body["sampling_params"]
        if settings.get("top_k", -1) == 0:
            return error(400, "top_k must be -1 (disable) or at least 1, got 0.")
        tokens, matched = write(self.chat, self.script, settings.get("max_new_tokens", 128), settings)
        finish = {"type": "length", "length": len(tokens)} if matched is None else {"type": "stop", "matched": matched}
        about = {"finish_reason": finish, "completion_tokens": len(tokens)}
        if body.get("return_logprob"):
            top = sorted(self.logprobs, key=self.logprobs.get, reverse=True)[: body["top_logprobs_num"]]
            for name, ids in (("output_top_logprobs", top), ("output_token_ids_logprobs", body["token_ids_logprob"])):
                about[name] = [[[self.logprobs.get(t, -t / 1000) / settings["temperature"], t, None] for t in ids]]
        if not body.get("stream"):
            return {"output_ids": tokens, "meta_info": about}
        first = {"output_ids": tokens[:-1], "meta_info": {"finish_reason": None, "completion_tokens": len(tokens) - 1}}
        return iter([first, {"output_ids": tokens[-1:] if self.incremental else tokens, "meta_info": about}])


def write(chat, script, most, settings):
    """The script up to the first stop token or stop string, and which that was."""
    tokens = []
    for token in (script or [0])[:most]:
        tokens.append(token)
        if token in settings.get("stop_token_ids", []):
            return tokens, token
        for stop in settings.get("stop", []):
            if stop in chat.decode(tokens):
                return tokens, stop
    return tokens, None


def chat_completion(finish_reason="stop", logprobs=None, **message):
    steps = logprobs and {"content": [{"token": token, "logprob": value} for token, value in logprobs]}
    choice = {"message": {"role": "assistant", **message}, "finish_reason": finish_reason, "logprobs": steps}
    return {"object": "chat.completion", "choices": [choice], "usage": {"completion_tokens": 7}}


def ask(engine, *requests):
    """The answers to one round of requests."""

    def program():
        return (yield requests)

    (answers,) = engine.run([program()])
    return answers
