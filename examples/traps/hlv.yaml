models:
  smol-360m: HuggingFaceTB/SmolLM2-360M-Instruct
calibration:
  questions: {per_category: 2}    # Generated traps. Or {path: my_questions.csv}.
  budgets: {none: 0, light: 32, medium: 96}
  seeds: [1]
  cabstop: {check_interval: 32}
