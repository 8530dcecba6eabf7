"""The study's terms, which the page explains where they first appear."""

TERMS = {
    r"\b[Rr]eaders?\b": ("Reader", "A model that is given some reasoning and then asked for its answer."),
    r"\b[Ss]ources?\b": ("Source", "The model that wrote the reasoning. It may be the reader itself."),
    r"\bCoT\b|\b[Tt]races?\b": (
        "Trace, or CoT",
        "A chain of thought: the reasoning that a model writes before it answers.",
    ),
    r"\b[Ss]teps?\b": ("Step", "How much of a trace the reader is given: none at step 0, and all at the last step."),
    r"\bcells?\b": ("Cell", "One reader with one source. The median cell is the middle one in the figure at hand."),
    r"JS distance": (
        "JS distance",
        "Jensen-Shannon distance between the reader's probabilities and the shares of the labels: 0 if they are the "
        "same, and 1 if they have nothing in common.",
    ),
    r"Spearman": (
        "Spearman",
        "Whether the reader ranks the options as the labels do: 1 for the same order, and −1 for the reverse.",
    ),
    r"\b[Ss]oftmax\b": ("Softmax", "The reader's own probabilities for the options."),
    r"\b[Tt]empered\b": (
        "Tempered",
        "The reader's probabilities, flattened or sharpened by one factor (a temperature) that is fitted on other "
        "items. It shows what the reader knows, apart from how sure it sounds.",
    ),
    r"\b[Ll]inear\b": (
        "Linear",
        "The options' raw scores (logits) minus the lowest, as shares of their sum, as in the CoT-HLV code. These are "
        "not the reader's own probabilities, and one option always gets 0.",
    ),
    r"\b[Pp]roportional\b": (
        "Proportional",
        "The options' raw scores (logits) as shares of their sum. These are not the reader's own probabilities.",
    ),
    r"ANOVA|of the variance": (
        "Share of the variance",
        "An analysis of variance (ANOVA) splits the differences among the cells' scores into a part that follows the "
        "reader, a part that follows the source, and the rest.",
    ),
    r"\b[Ee]ntropy\b": ("Entropy", "How spread out a distribution is: 0 if one option has it all."),
    r"total variation|TV distance": ("Total variation", "The share of the probability that moves to other options."),
    r"\b[Rr]ollouts?\b": ("Rollout", "A new ending that a source writes for the start of one of its traces."),
}
