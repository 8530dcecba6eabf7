models:
  smollm3: HuggingFaceTB/SmolLM3-3B
  granite:
    checkpoint: ibm-granite/granite-3.3-2b-instruct
    template_args: {thinking: true}
datasets:
  mnli: {limit: 32}    # ChaosNLI is downloaded (CC BY-NC 4.0: non-commercial use only).
cross_cot:
  max_new_tokens: 2048
  stop_after_reasoning: true
