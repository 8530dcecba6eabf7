"""Opens a model for work, and first launches its server if it has `server.launch`."""

import logging
import os
import secrets
import shlex
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from hlv_assets.config.launch import LaunchConfig, without_hub_token
from hlv_assets.config.secrets import masked_command
from hlv_assets.engine.devices import visible_gpus
from hlv_assets.engine.model import HostedModel, Model, open_model, settled_format
from hlv_assets.engine.spec import ModelSpec, ServerSpec
from hlv_assets.errors import HlvError
from hlv_assets.execution.private import socket_folder
from hlv_assets.execution.server_process import ServerProcess
from hlv_assets.files.text import read_text
from hlv_assets.files.write import copy_file
from hlv_assets.planning.project import Project
from hlv_assets.progress import duration
from hlv_assets.work.models.identity import Identity

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
TAIL_LINES = 20
REPORT_SECONDS = 60


@contextmanager
def serving(identity: Identity, project: Project) -> Iterator[Model | HostedModel]:
    """The model, ready for work. Call it in a process that sees only the devices leased for the model."""
    spec, server = identity.spec(project.layout.root), identity.config.server
    if server and server.launch:
        settled_format(spec)  # Before the minutes that a server takes to start.
        with (
            TemporaryDirectory(dir=socket_folder()) as private,
            _launched(identity, project, spec, server.launch, Path(private)) as served,
        ):
            yield open_model(served)
    else:
        yield open_model(spec)


@contextmanager
def _launched(
    identity: Identity, project: Project, spec: ModelSpec, launch: LaunchConfig, private: Path
) -> Iterator[ModelSpec]:
    """A running server, as the settings that reach it. Its socket or its key lies in the folder `private`."""
    from hlv_assets.engine.server.kinds import DIALECTS

    assert spec.server
    root, dialect, setting = project.layout.root, DIALECTS[spec.server.kind], f"models.{identity.alias}.server.launch"
    weights = root / Path(launch.weights).expanduser() if launch.weights else None
    if weights and not weights.is_file():
        raise HlvError(f"{setting}.weights: {weights} is not a file.")
    gpus = max(min(identity.config.gpus, len(visible_gpus())), 1)
    args, hub_token = without_hub_token(launch.args)
    # A server's own processes meet at sockets in TMPDIR.
    environment = os.environ | {"TMPDIR": str(socket_folder())} | ({"HF_TOKEN": hub_token} if hub_token else {})
    environment |= launch.env
    command = server_command(identity, root)
    # Programs of another environment, such as its compilers, lie beside its server.
    environment["PATH"] = os.pathsep.join([str(Path(command[0]).parent), *os.get_exec_path(environment)])
    if Path(command[-1]).name == dialect.program:
        command += dialect.subcommand
    flags = dialect.flags(spec, spec.server, weights, gpus)
    shown = shlex.join([command[0], *masked_command(command[1:]), *flags, *masked_command(args)])
    command += flags
    if dialect.socket_flag:
        server = replace(spec.server, url="http://localhost", socket=str(private / "server.sock"))
        command += [*args, dialect.socket_flag, str(server.socket)]
    else:
        port, key = _free_port(), secrets.token_hex(24)
        server = replace(spec.server, url=f"http://{LOOPBACK}:{port}", api_key=key)
        command += [*_with_key(args, key, root, private), "--host", LOOPBACK, "--port", str(port)]

    process = ServerProcess(command, environment, root)
    kept_log = project.layout.store / "servers" / f"{identity.alias}.log"
    try:
        log.info(f"{identity.alias}: starting {shown}, which logs to {process.log}")
        if fault := _await_ready(process, server, launch.timeout, identity.alias):
            raise HlvError(f"{setting}: the server {fault}. {_log_tail(process, kept_log)}")
        try:
            yield replace(spec, server=server)
        except HlvError as error:
            if process.has_ended(0.2):
                raise HlvError(f"{setting}: the server died at work. {_log_tail(process, kept_log)}") from error
            raise
    finally:
        process.stop()


def server_command(model: Identity, root: Path) -> list[str]:
    """The command of a model with `server.launch`, with its program's whole path."""
    from hlv_assets.engine.server.kinds import DIALECTS

    server = model.config.server
    assert server and server.launch
    command = server.launch.command or [DIALECTS[server.kind].program]
    name = str(root / Path(command[0]).expanduser()) if os.sep in command[0] else command[0]
    if not (found := shutil.which(name, path=server.launch.env.get("PATH"))):
        raise HlvError(
            f"models.{model.alias}.server.launch.command: there is no program '{name}'. Install it, or give its whole "
            "path here."
        )
    return [str(Path(found).absolute()), *command[1:]]


def _with_key(args: list[str], key: str, root: Path, private: Path) -> list[str]:
    """The flags with a `--config` that holds the key. A server takes only one, so the user's own is copied into it."""
    settings = {}
    if "--config" in args[:-1]:
        at = args.index("--config")
        own, args = args[at + 1], [*args[:at], *args[at + 2 :]]
        try:
            settings = dict(yaml.safe_load(read_text(root / own)) or {})
        except (yaml.YAMLError, TypeError, ValueError):
            raise HlvError(f"{root / own}: expected YAML settings of the form `name: value`.") from None
    settings = {name: value for name, value in settings.items() if name not in ("api-key", "api_key")}
    (path := private / "config.yaml").write_text(yaml.safe_dump(settings | {"api-key": key}), encoding="utf-8")
    return [*args, "--config", str(path)]


def _free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]


def _await_ready(process: ServerProcess, server: ServerSpec, timeout: float, alias: str) -> str | None:
    """What went wrong, if the server does not get ready."""
    import httpx

    start, reports = time.monotonic(), 0
    with httpx.Client(
        transport=httpx.HTTPTransport(uds=server.socket), trust_env=False, timeout=min(timeout, 30)
    ) as client:
        while not process.has_ended(0.1):
            waited = time.monotonic() - start
            with suppress(httpx.TransportError):
                if client.get(f"{server.url}/health").is_success:
                    log.info(f"{alias}: the server is ready after {duration(waited)}")
                    return None
            if waited > timeout:
                return f"was not ready within its `timeout` of {timeout:g} s"
            if waited // REPORT_SECONDS > reports:
                reports += 1
                log.info(f"{alias}: the server has been starting for {duration(waited)}")
    return "exited before it was ready"


def _log_tail(process: ServerProcess, kept: Path) -> str:
    """Keep the log in the project, since the cause of a crash often stands far above its last lines."""
    copy_file(process.log, kept)
    lines = kept.read_text(encoding="utf-8", errors="replace").splitlines()[-TAIL_LINES:]
    return "\n  ".join([f"Its log, {kept}, ends:", *(line[:300] for line in lines)])
