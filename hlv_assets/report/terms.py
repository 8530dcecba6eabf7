"""The terms that the studies share, which the page explains where they first appear."""

TERMS = {
    r"\bECE\b": (
        "ECE",
        "Expected calibration error: the mean gap between how sure a model is and how often it is right, among "
        "answers of similar confidence. 0 is perfect, but chance keeps it above 0 in any sample.",
    ),
    r"\b[Nn]oise floors?\b": ("Noise floor", "The score that a perfect model would get on a sample of this size."),
}
