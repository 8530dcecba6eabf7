"""A real Slurm of one node, on loopback, with its own key, settings and ports, and with no accounting."""

import getpass
import ipaddress
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from hlv_assets_tests.projects import background, free_port, wait_until

SETTINGS = """\
ClusterName=test
SlurmctldHost={host}({address})
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
MailProg=/bin/true
GresTypes=gpu
NodeName={host} NodeAddr={address} CPUs=16 RealMemory=4096 Gres=gpu:stand-in:2
PartitionName=main Nodes={host} Default=YES
PartitionName=closed Nodes={host} State=DOWN
"""


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


@contextmanager
def single_node(folder):
    """Slurm's commands reach it while this is open. Its two GPUs are plain files."""
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    programs = {name: shutil.which(name, path=path) for name in ("munged", "slurmctld", "slurmd", "sbatch")}
    if not all(programs.values()):
        pytest.skip("Slurm is not installed: it takes the packages munge, slurmctld, slurmd and slurm-client")
    if not ipaddress.ip_address(address := socket.gethostbyname(socket.gethostname())).is_loopback:
        pytest.skip("Slurm listens at the address of the host's name, which here is not on loopback")
    names = {"host": socket.gethostname().split(".")[0], "address": address, "user": getpass.getuser()}
    ports = {"controller_port": free_port(), "node_port": free_port()}
    (folder / "slurm.conf").write_text(SETTINGS.format(folder=folder, **names, **ports))
    (folder / "gres.conf").write_text(f"Name=gpu Type=stand-in File={folder}/gpu[0-1]\n")
    for name in ("gpu0", "gpu1", "munge.key"):
        (folder / name).touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    for name in ("state", "spool"):
        (folder / name).mkdir()
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
    with ExitStack() as running:
        running.enter_context(pytest.MonkeyPatch.context()).setenv("SLURM_CONF", str(folder / "slurm.conf"))
        # munged wants a socket that all users can reach, and needs `--force` for one in a private folder.
        munged = [programs["munged"], "--foreground", "--force", f"--socket={folder}/munge.socket", *files]
        running.enter_context(background(munged, folder))
        wait_until((folder / "munge.socket").exists, "munged listens", seconds=60)
        for daemon in ("slurmctld", "slurmd"):
            running.enter_context(background([programs[daemon], "-D"], folder))
        wait_until(_is_idle, "Slurm's node is up", seconds=60)
        try:
            yield
        finally:  # A job's processes are no descendants of slurmd.
            slurm("scancel", f"--user={names['user']}")
            wait_until(lambda: not slurm("squeue", "--noheader"), "all jobs have ended", seconds=60)


def _is_idle():
    asked = subprocess.run(["sinfo", "--noheader", "--partition=main", "--format=%t"], capture_output=True, text=True)
    return asked.stdout.strip() == "idle"
