models:
  smol-135m: HuggingFaceTB/SmolLM2-135M-Instruct
  smol-360m: HuggingFaceTB/SmolLM2-360M-Instruct
datasets:
  reviews:
    path: ../reviews/reviews.csv
    prompt: "Review: {text}\n\nWhat is the sentiment of this review?\n{options}"
    label_dist: [negative, mixed, positive]    # For counts: label_counts.
    label_origin: model                        # Delete this line if people gave your labels.
cross_cot:
  num_chunks: 4
  # Small models need the rest. For a thinking model, delete it.
  max_new_tokens: 64
  reason_first: Is the reviewer happy overall? Explain in one sentence.
  answers: words
  cue: The sentiment of this review is
