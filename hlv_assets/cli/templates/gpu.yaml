# Small reasoning models for one GPU of 24 GB or more. `hlv run --dry-run` shows the work, and `hlv run` does it.
# Every model writes traces, reads traces and answers questions, unless a study lists some.
models:
  qwen3-4b: {checkpoint: Qwen/Qwen3-4B-Thinking-2507}   # A hub name, or a folder.
  r1-qwen-7b: {checkpoint: deepseek-ai/DeepSeek-R1-Distill-Qwen-7B}
  r1-qwen-1.5b: {checkpoint: deepseek-ai/DeepSeek-R1-Distill-Qwen-1.5B, replicas: 2}   # Two copies, given two GPUs.
  # served:
  #   checkpoint: Qwen/Qwen3-30B-A3B-Thinking-2507
  #   server: {kind: vllm, url: "http://127.0.0.1:8000", api_key_env: VLLM_KEY}

# With no `path`, ChaosNLI is downloaded (CC BY-NC 4.0: non-commercial use only).
# `limit` takes a seeded sample. Raise it later, and only the new items are computed.
datasets:
  snli: {limit: 200}
  mnli: {limit: 200}
  anli: {limit: 200}

# A study runs when its section is present.
cross_cot:
  max_new_tokens: 8192
  num_chunks: 10
  stop_after_reasoning: true           # No reader sees the answer that follows a trace.
  # hints: {}                          # Does a model follow a hint, and does its trace say so?
  # controls: [mismatched, redacted]   # Does the content matter? Is the last line just copied?
  # sentences: {}                      # Which sentence moves a reader?

calibration:
  questions: {per_category: 10}        # Or {path: my_questions.jsonl}.
  budgets: {none: 0, light: 128, medium: 512, heavy: 2048}
  seeds: [1, 2, 3]
  cabstop: {delta: 0.10, check_interval: 128, self_consistency_k: 5}

# While `hlv ui` runs, backfill new models every night.
# schedule: {cron: "0 2 * * *"}
