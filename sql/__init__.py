"""The schema, the metrics and the example queries, shipped as the package `hlv_assets.sql`."""
