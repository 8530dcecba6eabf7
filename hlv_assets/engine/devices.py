"""What this machine can run a model on, found without importing torch."""

import ctypes
import os
import platform
import subprocess
from functools import cache
from pathlib import Path

from hlv_assets.engine.spec import Dtype


def share_the_cpu() -> None:
    """Leave cores and memory to other processes. Call before torch is imported."""
    # Its threads spin while they wait, which stalls them beside any other process.
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    # oneDNN and torch each keep 1,024 compiled products. With a new length in each pass, those take a gigabyte.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "64")


def keep_freed_memory() -> None:
    """Have glibc keep up to 256 MB of freed memory. Else each layer's activations are handed back, and fault anew."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, mallopt = -1, -3, ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 256 << 20)
        mallopt(mmap_threshold, 32 << 20)


def visible_gpus() -> list[str]:
    """The GPUs that this process may use, named as `CUDA_VISIBLE_DEVICES` names them."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        return list(_nvidia_smi("uuid"))
    return [name for name in map(str.strip, listed.split(",")) if name and name != "-1"]


def gpu_uuid(name: str) -> str:
    """The UUID of a visible GPU, or else its name. An index is no identity: under cgroups, every job has a GPU 0."""
    uuids = _nvidia_smi("uuid")
    if name.isdecimal() and int(name) < len(uuids):
        return uuids[int(name)]
    return next((uuid for uuid in uuids if uuid.startswith(name)), name)


def default_dtype(*, use_gpu: bool = True) -> Dtype:
    """The precision that this machine computes fast."""
    if use_gpu and visible_gpus() and (capabilities := _nvidia_smi("compute_cap")):
        return "bfloat16" if min(map(float, capabilities)) >= 8 else "float16"
    return "bfloat16" if {"avx512_bf16", "amx_bf16"} & cpu_features() else "float32"


def cpu_features() -> set[str]:
    """The processor's maker and flags, in Linux's words. Other systems give none."""
    cpuinfo = Path("/proc/cpuinfo")
    return set(cpuinfo.read_text().split()) if cpuinfo.exists() else set()


@cache
def _nvidia_smi(field: str) -> tuple[str, ...]:
    command = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader"]
    try:
        return tuple(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    except (OSError, subprocess.CalledProcessError):
        return ()
