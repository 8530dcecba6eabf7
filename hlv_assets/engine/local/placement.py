"""Checks that a model lies where, and in the form in which, its user expects. transformers falls back in silence."""

import logging
from typing import Any

import torch
from transformers import PreTrainedConfig

from hlv_assets.engine.devices import visible_gpus
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.errors import HlvError

logger = logging.getLogger(__name__)

QUANTIZED_NEEDS = {
    "mxfp4": "a GPU of compute capability 7.5 or more, the packages triton and kernels, and the hub's kernel "
    "kernels-community/gpt-oss-triton-kernels",
    "fp8": "a GPU of compute capability 8.9 or more, the packages triton and kernels, and the hub's kernel "
    "kernels-community/finegrained-fp8",
}


def check_cuda(spec: ModelSpec) -> None:
    """Refuse to run on the CPU a model that was given GPUs."""
    if spec.device_map != "cpu" and (gpus := visible_gpus()) and not torch.cuda.is_available():
        cause = "torch cannot reach the driver" if torch.version.cuda else "this torch is a build for the CPU"
        raise HlvError(
            f"'{spec.checkpoint}' was given GPU {', '.join(gpus)}, but {cause}. Install a CUDA build of torch that "
            "suits the driver. To run on the CPU instead, set `gpus: 0`, `device_map: cpu` and `dtype: float32`."
        )


def quantization(spec: ModelSpec) -> str | None:
    """The method by which a checkpoint's weights are quantized, if they are."""
    config, _ = PreTrainedConfig.get_config_dict(spec.checkpoint, revision=spec.revision, cache_dir=spec.cache_dir)
    return (config.get("quantization_config") or {}).get("quant_method")


def quantized_advice(method: str | None) -> str:
    """What a machine needs in order to run such weights as they are, or nothing for weights that are not quantized."""
    if method is None:
        return ""
    return (
        f"Weights in {method} need {QUANTIZED_NEEDS.get(method, 'the package of that method')}. For a node with no "
        "network, see 'Quantized checkpoints' in docs/engine.md."
    )


def warn_of_fallbacks(spec: ModelSpec, model: Any, method: str | None) -> None:
    if method and not getattr(model, "is_quantized", False):
        logger.warning(
            f"'{spec.checkpoint}' was dequantized to {_dtype(model)}, which takes up to four times the memory. "
            + quantized_advice(method)
        )
    places = _places(model)
    if offloaded := [place for place in places if place == "disk" or (place == "cpu" and places - {"cpu", "disk"})]:
        logger.warning(
            f"Part of '{spec.checkpoint}' is offloaded to {' and '.join(sorted(offloaded))}, and is copied back at "
            "every pass, which is many times slower. Raise its `gpus`, or use a smaller dtype."
        )


def placement(model: Any) -> str:
    """Such as `cuda:0, cuda:1 in bfloat16`."""
    return f"{', '.join(sorted(_places(model)))} in {_dtype(model)}"


def _places(model: Any) -> set[str]:
    devices = getattr(model, "hf_device_map", {"": model.device}).values()
    return {f"cuda:{device}" if isinstance(device, int) else str(device) for device in devices}


def _dtype(model: Any) -> str:
    return str(model.dtype).removeprefix("torch.")
