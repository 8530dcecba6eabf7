"""Submits jobs through submitit, and asks `squeue` about them, since many clusters keep no accounts for `sacct`."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import submitit
from submitit.core.utils import FailedJobError

from hlv_assets.config.operations import ExecutorConfig
from hlv_assets.errors import HlvError
from hlv_assets.execution.dispatch import MODEL_SERVER
from hlv_assets.execution.private import plainly_named
from hlv_assets.execution.run_server import RUN_SERVER
from hlv_assets.execution.slurm_node import WARNING_SIGNAL, Assignment, run_on_node
from hlv_assets.store.layout import cache_folder

WARNING_SECONDS = 30
"""How long before its time limit a job is told to save, at the least."""

GONE = "GONE"
"""The state of a job that Slurm no longer lists."""

_GPU_OPTIONS = {"gpus", "gpus-per-node", "gpus-per-task"}
_CLIENT_VARIABLES = {"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT"}
_DEVICE_VARIABLES = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"}


class _Executor(submitit.SlurmExecutor):
    """Gives `sbatch` its options as arguments, which no `SBATCH_` variable overrides and nothing has to quote."""

    def __init__(self, folder: Path, options: Mapping[str, object]) -> None:
        # With `exec`, Python is the batch process, and so gets the warning.
        super().__init__(folder, python=f"exec {shlex.quote(sys.executable)} -P")
        self._flags = _flags(options)

    def _make_submission_command(self, submission_file_path: Path) -> list[str]:
        unset = [f"-u{name}" for name in os.environ if _is_of_this_machine(name)]
        return ["env", *unset, "sbatch", *self._flags, str(submission_file_path)]


class SlurmJob:
    """A submitted job, whose files are in `folder`."""

    def __init__(self, assignment: Assignment, folder: Path) -> None:
        config = assignment.project.config.executor
        if missing := [name for name in ("sbatch", "squeue", "scancel", "srun") if not shutil.which(name)]:
            raise HlvError(f"executor.kind: `slurm` needs {missing[0]} on the PATH. Run this on a login node.")
        options = sbatch_options(config, assignment.gpus, f"hlv {assignment.label}")
        # Slurm and submitit take a log's path as a pattern. Every node mounts the home folder.
        executor = _Executor(plainly_named(folder.parent, "%\\\n", cache_folder()) / folder.name, options)
        executor.update_parameters(setup=config.setup, use_srun=False, stderr_to_stdout=True, wckey=None)
        try:
            self._job = executor.submit(run_on_node, assignment, folder)
        except FailedJobError as error:
            raise HlvError(
                f"{assignment.label}: Slurm refused the job ({' '.join(str(error).split())}). It asked for "
                f"{shlex.join(_flags(options))}. Check `executor`, and the model's `gpus` and `replicas`."
            ) from None
        self.id: str = self._job.job_id
        self.output = folder / self._job.paths.stdout.name
        self._cluster = _flags({"clusters": options.get("clusters")})

    def state(self) -> tuple[str, str] | None:
        """Its state, such as PENDING, and Slurm's reason for it. None if Slurm does not answer."""
        asked = self._ask("squeue", "--noheader", "--states=all", "--format=%T|%r", f"--jobs={self.id}")
        if asked is None or (asked.returncode and "Invalid job id" not in asked.stderr):
            return None
        state, _, reason = next((line for line in asked.stdout.splitlines() if "|" in line), GONE).partition("|")
        return state, reason

    def cancel(self) -> None:
        self._ask("scancel", self.id)

    def has_result(self) -> bool:
        return self._job.paths.result_pickle.exists()

    def result(self) -> HlvError | None:
        """What `run_on_node` returned. Call it once there is a result."""
        try:
            return self._job.result()
        except FailedJobError as failure:
            error = HlvError(f"Slurm job {self.id} failed. Its output is in {self.output}.")
            error.add_note(str(failure))
            return error

    def _ask(self, program: str, *arguments: str) -> subprocess.CompletedProcess[str] | None:
        # Such variables are users' filters for their own listings, and could hide the job.
        environment = {name: x for name, x in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
        command = [program, *self._cluster, *arguments]
        with suppress(subprocess.TimeoutExpired):
            return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=60)
        return None


def sbatch_options(config: ExecutorConfig, gpus: int, name: str) -> dict[str, object]:
    """The options of one job. Those in `config.options` win over the ones that the other settings give."""
    own = config.options.keys()
    asks_for_gpus = own & _GPU_OPTIONS
    return {
        "job-name": name,
        "partition": config.partition,
        "account": config.account,
        "time": config.time_minutes,
        "cpus-per-task": None if "cpus-per-gpu" in own else config.cpus,
        "mem": f"{config.memory_gb}G" if config.memory_gb and not own & {"mem-per-cpu", "mem-per-gpu"} else None,
        "gres": ":".join(filter(None, ["gpu", config.gpu_type, str(gpus)])) if gpus and not asks_for_gpus else None,
        "export": "ALL",
        "signal": f"B:{WARNING_SIGNAL.name.removeprefix('SIG')}@{WARNING_SECONDS}",
        "no-requeue": True,  # The driver submits the next job, and counts those that get nowhere.
        **config.options,
    }


def _flags(options: Mapping[str, object]) -> list[str]:
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in given.items()]


def _is_of_this_machine(variable: str) -> bool:
    """Whether it describes this machine's devices or fork servers, or a job in which the driver itself runs."""
    if variable in {*_DEVICE_VARIABLES, MODEL_SERVER.variable, RUN_SERVER.variable}:
        return True
    return variable.startswith(("SLURM_", "SUBMITIT_", "SBATCH_ARRAY")) and variable not in _CLIENT_VARIABLES
