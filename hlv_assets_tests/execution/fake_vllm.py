"""Stands in for `vllm serve`. It has a worker that ignores SIGTERM, and notes how it was started in started.json."""

import json
import os
import signal
import sys
import time
from pathlib import Path

from hlv_assets_tests.engine.server.stand_ins import FakeVllm, StandIn

if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if not (worker := os.fork()):
        time.sleep(600)
        sys.exit()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    arguments, fault = sys.argv[1:], os.environ.get("FAULT")
    started = {"pids": [os.getpid(), worker], "arguments": arguments, "hub": os.environ.get("HF_TOKEN")}
    Path("started.json").write_text(json.dumps(started))

    def die(_=None):
        print("CUDA out of memory", flush=True)
        os._exit(3)

    def complete(body):
        Path("asked").touch()
        if fault == "hangs at work":
            time.sleep(600)
        return vllm.complete(body)

    if fault == "dies at the start":
        die()
    name = arguments[arguments.index("--served-model-name") + 1]
    vllm = FakeVllm([70, 71, 72], context=2048, name=name, root=arguments[0])
    routes = vllm.routes() | {"/v1/completions": die if fault == "dies at work" else complete}
    if fault != "is never ready":
        routes["/health"] = lambda _: {}
    StandIn(routes, unix_socket=arguments[arguments.index("--uds") + 1])
    time.sleep(600)
