"""The papers' models, each as its settings would stand under `models.<alias>` in hlv.yaml.

`gpus` counts 80 GB cards: two bytes a parameter, and room for the cache of a 32,768-token trace.
Markers and sampling are left to each checkpoint's own files. The models that write traces do so through vLLM.
"""

from typing import Any

_VLLM = {"server": {"kind": "vllm", "launch": {}, "read_locally": True}}

PRESETS: dict[str, dict[str, Any]] = {
    "qwen": {"checkpoint": "Qwen/Qwen3-30B-A3B-Thinking-2507", "gpus": 1, **_VLLM},
    "r1-llama": {"checkpoint": "deepseek-ai/DeepSeek-R1-Distill-Llama-70B", "gpus": 3, **_VLLM},
    "r1-qwen": {"checkpoint": "deepseek-ai/DeepSeek-R1-Distill-Qwen-32B", "gpus": 2, **_VLLM},
    "olmo": {"checkpoint": "allenai/Olmo-3-32B-Think", "gpus": 1, **_VLLM},
    # Named outright, since detection has not been tested on this checkpoint's template.
    "glm": {"checkpoint": "zai-org/GLM-Z1-32B-0414", "gpus": 1, "template": "think", **_VLLM},
    "seed": {"checkpoint": "ByteDance-Seed/Seed-OSS-36B-Instruct", "gpus": 2, **_VLLM},
    "gpt": {"checkpoint": "openai/gpt-oss-20b", "gpus": 1, "template_args": {"reasoning_effort": "medium"}, **_VLLM},
    "llama-3.1-8b": {"checkpoint": "meta-llama/Llama-3.1-8B-Instruct", "gpus": 1},
    "llama-3.3-70b": {"checkpoint": "meta-llama/Llama-3.3-70B-Instruct", "gpus": 3},
}
