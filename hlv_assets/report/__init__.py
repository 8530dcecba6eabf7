"""The report's page, its exports, and the means to draw its charts. Each study supplies a chapter."""
