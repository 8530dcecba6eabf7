"""The readings scored against the labels, and the ANOVA of those scores."""
