"""Loopback servers that answer in the shapes of vLLM and of OpenAI-compatible chat APIs."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Status:
    """A reply other than 200 with JSON."""

    code: int
    body: object = ""
    headers: dict = field(default_factory=dict)


class StandIn(ThreadingHTTPServer):
    """Answers each path with `routes[path](body)`, and records what was posted."""

    def __init__(self, routes):
        super().__init__(("127.0.0.1", 0), Handler)
        self.routes, self.bodies, self.authorization = routes, [], None
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose in these tests."""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(None)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        self.answer(body)

    def answer(self, body):
        self.server.authorization = self.headers.get("Authorization")
        reply = self.server.routes.get(self.path, lambda _: Status(404, {"detail": "Not Found"}))(body)
        reply = reply if isinstance(reply, Status) else Status(200, reply)
        data = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.send_response(reply.code)
        for name, value in {"Content-Length": len(data), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *args):
        """Keeps the test output clean."""


def error(code, message):
    return Status(code, {"error": {"message": message, "type": "BadRequestError", "param": None, "code": code}})


def in_turn(*replies):
    remaining = iter(replies)
    return lambda body: next(remaining)


@dataclass
class FakeVllm:
    """vLLM's completions, defaults included, over a model that always writes `script` and predicts `logprobs`."""

    chat: object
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
        if body["model"] != self.name:
            return error(404, f"The model `{body['model']}` does not exist.")
        max_tokens = body.get("max_tokens", 16)
        if not 0 < max_tokens <= self.context - len(body["prompt"]):
            return error(400, f"This model's maximum context length is {self.context} tokens.")
        tokens, choice = [], {"finish_reason": "length", "stop_reason": None}
        for token in (self.script or [0])[:max_tokens]:
            tokens.append(token)
            text = self.chat.decode(tokens)
            reasons = (
                [token] if token in body.get("stop_token_ids", []) else [s for s in body.get("stop", []) if s in text]
            )
            if reasons:
                choice = {"finish_reason": "stop", "stop_reason": reasons[0]}
                break
        choice["token_ids"] = tokens if body.get("return_token_ids") else None
        choice["logprobs"] = None if body.get("logprobs") is None else self._logprobs(body, tokens)
        return {"object": "text_completion", "model": self.name, "choices": [choice]}

    def _logprobs(self, body, tokens):
        listed = sorted(self.logprobs, key=self.logprobs.get, reverse=True)[: body["logprobs"]]
        if self.takes_logprob_token_ids:
            listed = body.get("logprob_token_ids") or listed
        name = "token_id:{}".format if body.get("return_tokens_as_token_ids") else lambda t: self.chat.decode([t])
        top = {name(token): self.logprobs.get(token, -9999.0) for token in listed}
        return {"token_logprobs": [-token / 1000 for token in tokens], "top_logprobs": [top] * len(tokens)}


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
