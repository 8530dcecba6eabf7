"""The `hlv` command."""

import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from hlv_assets.cli.parser import build_parser
from hlv_assets.engine.devices import share_the_cpu
from hlv_assets.errors import HlvError
from hlv_assets.progress import log_to_terminal

log = logging.getLogger(__name__)

_RESUMABLE = ("run", "demo", "calibrate", "generate", "trace")


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which a cluster's scheduler sends at a job's time limit. It ends a command as Ctrl-C does."""


def _terminate(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A second one must not cut the saving short.
    raise _Terminated


def command() -> NoReturn:
    """The program's entry. The libraries make many objects and no garbage, and searching them would take seconds."""
    gc.set_threshold(50_000)
    status = main()
    gc.freeze()
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    log_to_terminal(getattr(logging, args.log_level.upper()))
    share_the_cpu()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Only the chosen command's module is imported, so that the light ones start at once.
    module, function = args.handler.split(":")
    usual = signal.signal(signal.SIGTERM, _terminate) if args.command in _RESUMABLE else None
    try:
        status = getattr(import_module(f"hlv_assets.cli.{module}"), function)(args) or 0
        sys.stdout.flush()  # So that a closed pipe shows here, and not as the interpreter exits.
        return status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (HlvError, OSError) as error:
        for traceback in getattr(error, "__notes__", ()):
            log.debug(traceback)
        log.error(str(error))
        return 1
    except KeyboardInterrupt as interrupt:
        resumable = args.command in _RESUMABLE
        advice = f" Finished work is saved: run the same `hlv {args.command}` again to resume." if resumable else ""
        print(f"\nInterrupted.{advice}", file=sys.stderr)
        return 128 + (signal.SIGTERM if isinstance(interrupt, _Terminated) else signal.SIGINT)
    except MemoryError:
        log.error("The memory ran out. Nothing stored is lost. Ask for more, or give a large input as JSONL.")
        return 1
    finally:
        if usual is not None:
            signal.signal(signal.SIGTERM, usual)
