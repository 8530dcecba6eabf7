"""Another user of this machine."""

import os
import shutil
import subprocess

import pytest

NOBODY = 65534


def as_stranger(*command):
    """Run a command as a second user. Only root can become one, so anyone else runs it as themselves."""
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if can_be_stranger() else {}
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd="/", timeout=60, **user)


def can_be_stranger():
    return os.geteuid() == 0


def status_for_stranger(url, *flags):
    """The HTTP status that they get, or 0 if they cannot connect."""
    return int(as_stranger("curl", "-qs", "--noproxy", "*", "-o", os.devnull, "-w", "%{http_code}", *flags, url).stdout)
