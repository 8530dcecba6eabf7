"""The example queries and the SQL that studies share, shipped as the package `hlv_assets.sql`."""
