"""The report's page, its exports, and the kinds of chart. Each study supplies a chapter."""
