"""A real llama.cpp server on the loopback interface, for the tests and the benchmark.

The binary is LLAMA_SERVER, or `llama-server` on the PATH. The model file is LLAMA_GGUF, or else a float32
conversion that is made once and cached.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from filelock import FileLock

CONVERTER = Path(__file__).resolve().parents[2] / "shared" / "tools" / "smollm_to_gguf.py"
CACHE = Path.home() / ".cache" / "hlv-assets"
START_SECONDS = 180


def missing() -> str | None:
    """Why no server can be started, or None if one can."""
    if _binary() is None:
        return "llama-server is neither at LLAMA_SERVER nor on the PATH"
    if given := os.environ.get("LLAMA_GGUF"):
        return None if Path(given).is_file() else f"LLAMA_GGUF names {given}, which is not a file"
    return None if CONVERTER.is_file() else f"LLAMA_GGUF is not set, and the converter is not at {CONVERTER}"


def available() -> bool:
    return missing() is None


@contextmanager
def llama_server(
    checkpoint: str, *, slots: int = 1, context: int = 4096, threads: int = 2, more: Sequence[str] = ()
) -> Iterator[str]:
    """Serve a SmolLM2 checkpoint under its own name, with `context` tokens for each slot, and give the base URL."""
    with _running(checkpoint, slots, context, threads, more) as (url, _):
        yield url


def cpu_features(checkpoint: str) -> str:
    """The instructions that the server's build uses, as it reports them. One without AVX2 is no fair peer."""
    with _running(checkpoint, 1, 256, 1, ["--verbose"]) as (_, log):
        line = re.search(r"system_info:.*", log.read_text(errors="replace"))
    return ", ".join(re.findall(r"([A-Z][A-Z0-9_]+) = 1\b", line[0])) if line else "none reported"


@contextmanager
def _running(
    checkpoint: str, slots: int, context: int, threads: int, more: Sequence[str]
) -> Iterator[tuple[str, Path]]:
    if reason := missing():
        raise RuntimeError(reason)
    flags = {
        "--model": _model_file(checkpoint),
        "--alias": checkpoint,
        "--host": "127.0.0.1",
        "--port": (port := _free_port()),
        "--parallel": slots,
        "--ctx-size": slots * context,
        "--threads": threads,
        "--threads-batch": threads,
    }
    command = [str(_binary()), *(str(part) for flag in flags.items() for part in flag), *more]
    url = f"http://127.0.0.1:{port}"
    # The server keeps OpenMP's default, whatever this process has chosen for torch.
    env = {name: value for name, value in os.environ.items() if name != "GOMP_SPINCOUNT"}
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log, env=env) as process:
        try:
            if not _becomes_healthy(url, process):
                raise RuntimeError(f"llama-server did not start:\n{Path(log.name).read_text(errors='replace')[-2000:]}")
            yield url, Path(log.name)
        finally:
            process.kill()


def _binary() -> str | None:
    return shutil.which(os.environ.get("LLAMA_SERVER") or "llama-server")


def _model_file(checkpoint: str) -> Path:
    if given := os.environ.get("LLAMA_GGUF"):
        return Path(given)
    CACHE.mkdir(parents=True, exist_ok=True)
    path = CACHE / f"{checkpoint.replace('/', '--')}-f32.gguf"
    with FileLock(f"{path}.lock"):
        if not path.exists():
            partial = path.with_suffix(".partial")
            subprocess.run([sys.executable, str(CONVERTER), checkpoint, str(partial)], check=True)
            partial.replace(path)
    return path


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _becomes_healthy(url: str, process: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + START_SECONDS
    with httpx.Client(trust_env=False) as client:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if client.get(f"{url}/health").is_success:
                    return True
            time.sleep(0.1)
    return False
