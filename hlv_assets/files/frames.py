"""Records from a DataFrame."""

from typing import Any

import numpy as np
import pandas as pd

from hlv_assets.errors import HlvError
from hlv_assets.files.record import Record


def frame_records(frame: pd.DataFrame, name: str) -> list[Record]:
    """An index with a name is a column. One of texts without a name holds the ids, unless a column does."""
    if frame.empty or not frame.columns.is_unique:
        raise HlvError(f"{name}: has {'no rows' if frame.empty else 'two columns of one name'}.")
    if frame.index.name is None and frame.index.inferred_type == "string" and not {"id", "uid"} & set(frame.columns):
        frame = frame.rename_axis("id")
    if any(each is not None and each not in frame.columns for each in frame.index.names):
        frame = frame.reset_index()
    return [
        Record({str(column): _plain(value) for column, value in row.items()}, f"{name}:row {number}")
        for number, row in enumerate(frame.to_dict("records"))
    ]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if pd.isna(value) else value
