"""The papers' models, each as its settings would stand under `models.<alias>` in hlv.yaml.

`gpus` counts 80 GB cards: two bytes a parameter, and room for the cache of a 32,768-token trace.
Markers and sampling are left to each checkpoint's own files.
"""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    "qwen": {"checkpoint": "Qwen/Qwen3-30B-A3B-Thinking-2507", "gpus": 1},
    "r1-llama": {"checkpoint": "deepseek-ai/DeepSeek-R1-Distill-Llama-70B", "gpus": 3},
    "r1-qwen": {"checkpoint": "deepseek-ai/DeepSeek-R1-Distill-Qwen-32B", "gpus": 2},
    "olmo": {"checkpoint": "allenai/Olmo-3-32B-Think", "gpus": 1},
    # Named outright, since detection has not been tested on this checkpoint's template.
    "glm": {"checkpoint": "zai-org/GLM-Z1-32B-0414", "gpus": 1, "template": "think"},
    "seed": {"checkpoint": "ByteDance-Seed/Seed-OSS-36B-Instruct", "gpus": 2},
    "gpt": {"checkpoint": "openai/gpt-oss-20b", "gpus": 1, "template_args": {"reasoning_effort": "medium"}},
    "llama-3.1-8b": {"checkpoint": "meta-llama/Llama-3.1-8B-Instruct", "gpus": 1},
    "llama-3.3-70b": {"checkpoint": "meta-llama/Llama-3.3-70B-Instruct", "gpus": 3},
}
