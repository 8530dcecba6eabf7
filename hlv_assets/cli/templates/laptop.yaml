# Two small models on a CPU. `hlv run --dry-run` shows the work, and `hlv run` does it.
# Every model writes traces, reads traces and answers questions, unless a study lists some.
models:
  smol-135m: {checkpoint: HuggingFaceTB/SmolLM2-135M-Instruct}   # A hub name, or a folder.
  smol-360m: {checkpoint: HuggingFaceTB/SmolLM2-360M-Instruct}

# With no `path`, ChaosNLI is downloaded (CC BY-NC 4.0: non-commercial use only).
# `limit` takes a seeded sample. Raise it later, and only the new items are computed.
datasets:
  snli: {limit: 20}
  # mine: {path: data/my_items.csv, prompt: "{text}\n{options}"}

# A study runs when its section is present.
cross_cot:
  max_new_tokens: 256
  num_chunks: 10
  stop_after_reasoning: true           # No reader sees the answer that follows a trace.
  # answers: words                     # If a small model gives every item the same letter.
  # controls: [mismatched, redacted]   # Does the content matter? Is the last line just copied?
  # sentences: {}                      # Which sentence moves a reader?

calibration:
  questions: {per_category: 1}         # Or {path: my_questions.jsonl}.
  budgets: {none: 0, light: 32, medium: 128, heavy: 256}
  seeds: [1, 2]
  cabstop: {delta: 0.10, check_interval: 128, self_consistency_k: 5}
