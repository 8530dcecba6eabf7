# The full experiments of CoT-HLV (arXiv 2601.03154) and CDUR (arXiv 2606.11211).
# See the size of the job with `hlv run --dry-run` first. `gpus` counts 80 GB cards.
# The Llama checkpoints are gated: accept their terms on the hub, and set HF_TOKEN.
# Traces are written by a vLLM that `hlv run` starts, and read by our own engine. If `vllm` is not
# on the PATH, write `launch: {command: /its/env/bin/vllm}`. Without `server`, our engine writes too.
models:
  # PRESETS

# All of ChaosNLI, downloaded at first use (CC BY-NC 4.0: non-commercial use only).
datasets:
  snli: {}
  mnli: {}
  anli: {}

# Where this differs from CoT-HLV's released code (docs/tasks/reproduce.md gives the reasons):
# - The prompts and the cue are in our words. Paste the authors' into each dataset's `prompt` and into `cue`.
# - A prefix keeps its line breaks, and is closed with the reader's own marker.
# - An option's letter is read as the model would write it: after a space, and through formatting such as `**`.
# - A trace ends with its reasoning, since no reader sees the answer.
# The variant at the end reads the same traces as the released code does.
cross_cot:
  sources: [qwen, r1-llama, r1-qwen, olmo, glm, seed, gpt]
  readers: [qwen, r1-llama, r1-qwen, olmo, glm, seed, gpt]
  max_new_tokens: 32768
  stop_after_reasoning: true
  num_chunks: 10
  method: token
  protocol: standard
  probability_mode: linear            # As in the released code. The tables hold `softmax` too.

# Where this differs from CDUR: the questions and prompts are ours, and budgets are also forced.
calibration:
  models: [llama-3.1-8b, llama-3.3-70b]
  questions: {per_category: 10}       # Our own, with computed answers. A `path` takes the paper's.
  budget_modes: [forced, prompted]    # `prompted` is the paper's way, and CABStop needs `forced`.
  budgets: {none: 0, light: 128, medium: 512, heavy: 2048}
  seeds: [1, 2, 3]
  temperature: 0.7
  cabstop: {delta: 0.10, max_budget: 2048, check_interval: 128, self_consistency_k: 5}

# The released code's protocol, beside ours. It needs no new traces, and reads each of them once more.
# variants:
#   released: {cross_cot: {protocol: cot-hlv}}

# While `hlv ui` runs, backfill new models every night.
# schedule: {cron: "0 2 * * *"}
