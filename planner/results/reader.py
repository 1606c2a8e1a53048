"""Reads a run's tables, also while the run is still writing them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from planner.errors import InputError, did_you_mean
from planner.results.layout import COMMIT_TABLE, iterations_in, partition, read_run_file, tables_in

__all__ = ["read_table"]


def read_table(
    run: str | Path,
    name: str,
    iteration: int | None = None,
    columns: Sequence[str] | None = None,
    episodes: Iterable[int] | None = None,
) -> pd.DataFrame:
    """One iteration of a table, by default the last. Only these `columns` and `episodes` are loaded."""
    run = Path(run)
    iteration = finished_iteration(run, iteration)
    folder = partition(run, name, iteration)
    if not folder.is_dir():
        tables = [table for table in tables_in(run) if partition(run, table, iteration).is_dir()]
        raise InputError(f"{run}: iteration {iteration} has no table {name!r}; {did_you_mean(name, tables)}")
    try:
        dataset = ds.dataset(folder, format="parquet")
        known = dataset.schema.names
        for column in [*(columns or []), *([] if episodes is None else ["episode"])]:
            if column not in known:
                raise InputError(f"{folder}: no column {column!r}; {did_you_mean(column, known)}")
        wanted = None if episodes is None else ds.field("episode").isin(pa.array(episodes, pa.int64()))
        return dataset.to_table(columns=None if columns is None else list(columns), filter=wanted).to_pandas()
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"{folder}: a file is damaged: {error}") from None


def finished_iteration(run: Path, iteration: int | None) -> int:
    """`iteration`, or the last one for None, if the folder is a run that has finished it."""
    read_run_file(run)
    finished = iterations_in(run / COMMIT_TABLE)
    if not finished:
        raise InputError(f"{run}: the run has not finished an iteration yet")
    if iteration is None:
        return finished[-1]
    if iteration not in finished:
        raise InputError(f"{run}: no iteration {iteration}; the last is {finished[-1]}")
    return iteration
