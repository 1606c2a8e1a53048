"""Turn the bytes of one scene file into rows of numbers."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from planner.errors import InputError

COLUMNS = ("frame", "aircraft", "x", "y", "z", "wind_x", "wind_y")

_READ = csv.ReadOptions(column_names=COLUMNS, use_threads=False)
_PARSE = csv.ParseOptions(delimiter=" ", quote_char=False)
_CONVERT = csv.ConvertOptions(column_types=dict.fromkeys(COLUMNS, pa.float64()), null_values=[])


def parse_rows(data: bytes, source: str) -> NDArray[np.float64]:
    """The samples of a scene, (7, N) in the order of COLUMNS, sorted by aircraft and frame."""
    if not data.strip():
        return np.empty((7, 0))
    try:
        table = csv.read_csv(pa.BufferReader(data), _READ, _PARSE, _CONVERT)
    except pa.ArrowInvalid as error:
        raise InputError(f"{source}: {error}") from None
    rows = np.array([column.to_numpy() for column in table.columns])
    return rows[:, np.lexsort(rows[:2])]
