# The hlv-assets demo.
# It is sized for a few minutes on two CPU cores. Raise any limit, and `hlv run` computes what is new.
models:
  smol-135m: {checkpoint: HuggingFaceTB/SmolLM2-135M-Instruct}
  smol-360m: {checkpoint: HuggingFaceTB/SmolLM2-360M-Instruct}

datasets:
  demo: {limit: 8}   # Of 24 built-in items. Their distributions are model-labelled, not human.

cross_cot:
  max_new_tokens: 96
  num_chunks: 4

calibration:
  models: [smol-360m]
  questions: {per_category: 1, categories: [anchor, counting, exponential, percentage, scaling, semantic, syllogism, easy]}
  budgets: {none: 0, light: 32, medium: 64}
  seeds: [1, 2]
  cabstop: {check_interval: 32, self_consistency_k: 3}
