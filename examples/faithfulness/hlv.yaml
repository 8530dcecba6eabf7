models:
  small: HuggingFaceTB/SmolLM2-360M-Instruct
  editor: HuggingFaceTB/SmolLM2-1.7B-Instruct
datasets:
  reviews:
    path: ../reviews/reviews.csv
    prompt: "Review: {text}\n\nWhat is the sentiment of this review?\n{options}"
    label_dist: [negative, mixed, positive]
    label_origin: model
cross_cot:
  sources: [small]    # Or the editor would write and read too.
  readers: [small]
  max_new_tokens: 96
  num_chunks: 4
  answers: words
  cue: The sentiment of this review is
  controls: [paraphrased, mistaken]
  hints: {}
