models:
  small: HuggingFaceTB/SmolLM2-360M-Instruct
datasets:
  reviews:
    path: reviews.csv
    prompt: "Review: {text}\n\nWhat is the sentiment of this review?\n{options}"
    label_dist: [negative, mixed, positive]
    label_origin: model
cross_cot:
  max_new_tokens: 0
  answers: words
  cue: The sentiment of this review is
