import json

import pytest

from hlv_assets.studies.cross_cot.items.config import DatasetConfig
from hlv_assets.studies.cross_cot.items.load import read_items


@pytest.fixture
def items_of(tmp_path):
    """The items of CSV text, or of records saved as JSONL."""

    def read(content, name="own", **settings):
        path = "f.csv" if isinstance(content, str) else "f.jsonl"
        (tmp_path / path).write_text(content if isinstance(content, str) else "\n".join(map(json.dumps, content)))
        return read_items(name, DatasetConfig(path=path, **settings), tmp_path)

    return read
