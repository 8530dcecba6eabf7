"""Loads a checkpoint's weights."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from transformers import AutoModelForCausalLM
from transformers.utils import logging as transformers_logging
from transformers.utils.quantization_config import Mxfp4Config

from hlv_assets.engine.devices import default_dtype
from hlv_assets.engine.local.placement import check_cuda, quantization, quantized_advice, warn_of_fallbacks
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.errors import HlvError


def load_model(spec: ModelSpec) -> Any:
    """The model on its devices, with every weight taken from the checkpoint."""
    check_cuda(spec)
    dtype = default_dtype(use_gpu=spec.device_map != "cpu") if spec.dtype == "auto" else spec.dtype
    method = None
    try:
        with quiet():
            method = quantization(spec)
            try:
                loaded = _from_pretrained(spec, dtype)
            except Exception:
                if method != "mxfp4":
                    raise
                # Its kernel comes from the hub, which a cluster's node may not reach. Widened, the weights need none.
                loaded = _from_pretrained(spec, dtype, quantization_config=Mxfp4Config(dequantize=True))
    except Exception as error:  # The hub, safetensors, torch and accelerate each raise types of their own.
        raise HlvError(
            f"Cannot load the model '{spec.checkpoint}': {' '.join(str(error).split())} "
            + (quantized_advice(method) or "Check its checkpoint, revision, dtype and device_map.")
        ) from error
    model, report = loaded
    # transformers fills these in at random and only warns.
    if missing := sorted(report["missing_keys"]):
        raise HlvError(
            f"The checkpoint '{spec.checkpoint}' lacks {len(missing)} of its model's weights, such as {missing[0]}. "
            "Use a complete checkpoint of a causal language model."
        )
    warn_of_fallbacks(spec, model, method)
    return model


def _from_pretrained(spec: ModelSpec, dtype: str, **options: Any) -> Any:
    return AutoModelForCausalLM.from_pretrained(
        spec.checkpoint,
        revision=spec.revision,
        dtype=getattr(torch, dtype),
        device_map=dict(spec.device_map) if isinstance(spec.device_map, Mapping) else spec.device_map,
        cache_dir=spec.cache_dir,
        trust_remote_code=spec.trust_remote_code,
        output_loading_info=True,
        **options,
    )


def input_device(model: Any) -> torch.device:
    """Where token ids go. Offloaded weights have no device, and accelerate then moves the ids itself."""
    return torch.device("cpu") if model.device.type == "meta" else model.device


@contextmanager
def quiet() -> Iterator[None]:
    """Keep transformers' progress bars and advice out of our own progress display."""
    verbosity, bars = transformers_logging.get_verbosity(), transformers_logging.is_progress_bar_enabled()
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        if bars:
            transformers_logging.enable_progress_bar()
