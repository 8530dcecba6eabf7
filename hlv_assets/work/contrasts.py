"""The schema of `contrasts`, to which the parts of all studies give rows."""

from hlv_assets.store.schema import read_tables
from hlv_assets.store.sql import sql_text

CONTRAST_TABLES = read_tables(sql_text("contrasts.sql"))
