"""The study's terms, which the page explains where they first appear."""

TERMS = {
    r"\b[Bb]udgets?\b": (
        "Budget",
        "How many tokens a model may reason for. A forced budget cuts it off, and a prompted one asks it to stop.",
    ),
    r"trap questions": ("Trap question", "One that invites a quick, wrong answer."),
    r"[Ss]tated confidence": ("Stated confidence", "The number that a model gives when asked how sure it is."),
    r"\b[Vv]alid responses?": ("Valid response", "One with an answer and a usable stated confidence."),
    r"CABStop": (
        "CABStop",
        "A rule that ends reasoning early. It checks at intervals, and stops once the stated confidence exceeds the "
        "share of sampled answers that agree with the answer by more than a margin, delta.",
    ),
    r"\b[Pp]robes?\b|\b[Cc]heckpoints\b": (
        "Probe",
        "A pause in the reasoning, at a checkpoint, in which the model is asked for its answer and its confidence.",
    ),
    r"Brier": ("Brier score", "The mean squared gap between a confidence and the outcome, 1 or 0. Lower is better."),
    r"AUROC": ("AUROC", "The chance that a right answer has a higher confidence than a wrong one. 0.5 is guessing."),
    r"held-out": ("Held-out", "Questions that played no part in choosing the rule."),
}
