"""Read a run's tables, also while the run is still writing them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from numpy.typing import NDArray

from planner.errors import InputError, did_you_mean
from planner.results.layout import (
    MANIFESTS,
    examine,
    finished_iterations,
    partition,
    read_run_file,
    tables_in,
)
from planner.results.location import Place, locate, open_dataset, with_all_columns

_REMEDY = "the run's own command with --resume flies what was lost again"


def read_table(
    run: str | Place,
    name: str,
    iteration: int | None = None,
    columns: Sequence[str] | None = None,
    episodes: Iterable[int] | None = None,
) -> pd.DataFrame:
    """Read one iteration of a table, by default the last. Only these `columns` and `episodes` are read."""
    needed = [*(columns or []), *([] if episodes is None else ["episode"])]
    with open_table(run, name, iteration, needed) as dataset:
        if episodes is not None:
            dataset = _narrowed(dataset, np.unique(np.fromiter(episodes, np.int64)))
        return dataset.to_table(columns=None if columns is None else list(columns)).to_pandas()


def finished_iteration(run: Place, iteration: int | None) -> int:
    """Check that the folder is a run that has finished `iteration`, and return it. None is the last."""
    read_run_file(run)
    finished = finished_iterations(run)
    if not finished:
        raise InputError(f"{run}: the run has not finished an iteration yet")
    if iteration is None:
        return finished[-1]
    if iteration not in finished:
        raise InputError(f"{run}: no iteration {iteration}; the last is {finished[-1]}")
    return iteration


def _narrowed(dataset: ds.Dataset, episodes: NDArray) -> ds.Dataset:
    """Keep only the rows of the sorted `episodes`. Arrow alone would decode every row group for them."""

    def may_hold_any(span: pq.Statistics | None) -> bool:
        if span is None or not span.has_min_max:
            return True
        return episodes.searchsorted(span.min) < episodes.searchsorted(span.max, "right")

    files = []
    for file in dataset.get_fragments():
        footer = file.metadata
        column = footer.schema.names.index("episode")
        spans = (footer.row_group(group).column(column).statistics for group in range(footer.num_row_groups))
        if groups := [group for group, span in enumerate(spans) if may_hold_any(span)]:
            files.append(file.subset(row_group_ids=groups))
    narrowed = ds.FileSystemDataset(files, dataset.schema, dataset.format, dataset.filesystem)
    return narrowed.filter(ds.field("episode").isin(episodes))


@contextmanager
def open_table(
    run: str | Place, name: str, iteration: int | None, columns: Sequence[str] = ()
) -> Iterator[ds.Dataset]:
    """Open one iteration of a table, after checking that it is whole and has these `columns`.

    Damage that shows only while the block decodes the files gets a message too.
    """
    run = locate(run)
    iteration = finished_iteration(run, iteration)
    folder = partition(run, name, iteration)
    if faults := examine(run, iteration)[1]:
        count = f" (the first of {len(faults):,} such files)" if len(faults) > 1 else ""
        raise InputError(f"{faults[0]}{count}; {_REMEDY}")
    if not folder.is_dir() or name == MANIFESTS:
        tables = [t for t in tables_in(run) if t != MANIFESTS and partition(run, t, iteration).is_dir()]
        raise InputError(f"{run}: iteration {iteration} has no table {name!r}; {did_you_mean(name, tables)}")
    try:
        dataset = open_dataset(folder)
        if "resumed_with_versions" in read_run_file(run):
            dataset = with_all_columns(dataset)
        for column in columns:
            if column not in (names := dataset.schema.names):
                raise InputError(f"{folder}: no column {column!r}; {did_you_mean(column, names)}")
        yield dataset
    except (pa.ArrowInvalid, OSError) as error:
        faults = examine(run, iteration, thorough=True)[1]
        raise InputError(f"{faults[0]}; {_REMEDY}" if faults else f"{folder}: damaged: {error}") from None
