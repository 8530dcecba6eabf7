# The hlv-assets demo.
# It is sized for a few minutes on two CPU cores. Edit anything, and `hlv run` computes what is new.
models:
  smol-135m: {checkpoint: HuggingFaceTB/SmolLM2-135M-Instruct, dtype: float32}
  smol-360m: {checkpoint: HuggingFaceTB/SmolLM2-360M-Instruct, dtype: float32}

datasets:
  reviews:
    path: demo_reviews.csv
    prompt: "Review: {text}\n\nWhat is the sentiment of this review?\n{options}"
    label_dist: [negative, positive]
    label_origin: model   # A model wrote the reviews, and guessed how people would split.

cross_cot:
  reason_first: Is the reviewer happy overall? Explain in one sentence.
  max_new_tokens: 48
  num_chunks: 3
  answers: words          # By letter, small models give every item the same answer.
  cue: The sentiment of this review is

calibration:
  models: [smol-360m]
  questions: {path: demo_questions.csv}
  budgets: {none: 0, light: 32}
  answer_tokens: 12
  seeds: [1]
  cabstop: {enabled: false, self_consistency_k: 2}
