"""The episodes that a search saves: each distinct failure by its cause, and the closest calls."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from planner.results.failures import Cause, CloseCall
from planner.stress.margins import FLIGHT, MARGINS
from planner.stress.sampling import RateEstimate, SampledEpisodes
from planner.task.seams import Tables

MOST_SAVED = 1000
"""Episodes for one cause."""
_CAUSE = ["rule", "cause"]


class SavedFailures:
    """Gathers them round by round. Episodes whose paths are the same are saved only once."""

    def __init__(self) -> None:
        self._broken: list[pd.DataFrame] = []
        self._closest = pd.DataFrame()
        self._tables = defaultdict[str, list[pa.Table]](list)
        self._saved, self._paths = Counter[tuple[str, str]](), set[int]()

    def worth_keeping(self, tables: Tables) -> Tables:
        """Cut a round's tables down to all the margins, and the episodes that may be saved."""
        margins, saved = _causes(tables), self._saved.copy()
        kept = set(_least_by_lead(margins)["episode"]) or {pc.min(tables["trajectories"]["episode"]).as_py()}
        fresh = self._new_paths(tables).index
        broken = margins[(margins["margin"] < 0) & margins["episode"].isin(fresh)]
        for episode, rule, cause in broken[["episode", *_CAUSE]].drop_duplicates().itertuples(index=False):
            if saved[rule, cause] < MOST_SAVED:
                saved[rule, cause] += 1
                kept.add(episode)
        return {
            name: table if name == MARGINS else _only(table, list(kept)) for name, table in tables.items()
        }

    def add(self, kept: Tables, weights: pd.Series) -> None:
        """Take what was `worth_keeping` of a round, with each episode's weight."""
        margins, fresh = _causes(kept), self._new_paths(kept)
        episodes = margins["episode"]
        margins = margins.assign(weight=episodes.map(weights), saved=episodes.isin(fresh.index))
        self._broken.append(broken := margins[margins["margin"] < 0])
        saved = broken[broken["saved"]].drop_duplicates(["episode", *_CAUSE])
        self._saved.update(saved.value_counts(_CAUSE).to_dict())
        self._paths.update(fresh)
        self._closest = _least_by_lead(pd.concat([self._closest, margins]))
        for name in kept.keys() - {MARGINS}:
            self._tables[name].append(kept[name])

    def estimate(self, tally: SampledEpisodes) -> RateEstimate:
        """The rate of failure, of whatever cause."""
        broken = pd.concat(self._broken)
        return tally.estimate(_failed(broken), [_failed(rows) for _, rows in broken.groupby(_CAUSE)])

    def finish(self, tally: SampledEpisodes) -> tuple[list[Cause], list[CloseCall], Tables]:
        """The causes, the likeliest first; the closest calls; and their tables, numbered in that order.

        Within a cause, those come first that needed the least steering.
        """
        broken = pd.concat(self._broken).sort_values("weight", ascending=False, kind="stable")
        ranked = [(tally.estimate(_failed(rows)), rows) for _, rows in broken.groupby(_CAUSE)]
        ranked.sort(key=lambda each: (-each[0].rate, -each[1]["weight"].sum()))
        saved = [rows[rows["saved"]].assign(rank=rank) for rank, (_, rows) in enumerate(ranked)]
        failures = pd.concat([broken[:0].assign(rank=0), *saved])
        failures = failures[[*FLIGHT, "rank", *_CAUSE, "margin", "weight"]]
        closest = self._closest[~self._closest["lead"].isin(broken["lead"])]
        tables = {name: joined(parts) for name, parts in self._tables.items()}
        tables["failures"] = pa.Table.from_pandas(failures, preserve_index=False)
        chosen = list(dict.fromkeys([*failures["episode"], *closest["episode"]])) or [0]  # a run needs one

        causes = []
        for (estimate, rows), kept in zip(ranked, saved, strict=True):
            first = next(kept.itertuples())
            where = chosen.index(first.episode), first.aircraft
            causes.append(Cause(first.rule, first.cause, *estimate, len(rows), len(kept), *where))
        calls = [
            CloseCall(c.rule, c.cause, c.margin, chosen.index(c.episode), c.aircraft)
            for c in closest.itertuples()
        ]
        return causes, calls, {name: _renumbered(table, chosen) for name, table in tables.items()}

    def _new_paths(self, tables: Tables) -> pd.Series:
        """By episode, a hash of its trajectories, for those episodes that went as no earlier one did."""
        samples = tables["trajectories"].to_pandas()
        rows = pd.util.hash_pandas_object(samples.drop(columns="episode"), index=False)
        paths = rows.groupby(samples["episode"]).sum()
        return paths[~paths.duplicated() & ~paths.isin(self._paths)]


def joined(tables: list[pa.Table]) -> pa.Table:
    """Join tables into one. Those of a crashed episode lack some columns, which become null."""
    return pa.concat_tables(tables, promote_options="permissive")


def _failed(broken: pd.DataFrame) -> pd.Series:
    """For each episode, the number of its flights that are among these rows."""
    return broken.drop_duplicates(FLIGHT).groupby("episode").size()


def _causes(tables: Tables) -> pd.DataFrame:
    """One margin for each flight and cause: the rule's own, and not those of its predicates alone."""
    return tables[MARGINS].to_pandas().drop_duplicates([*FLIGHT, *_CAUSE])


def _least_by_lead(margins: pd.DataFrame) -> pd.DataFrame:
    near = margins[margins["margin"] < np.inf]
    return near.sort_values(["lead", "margin"], kind="stable").drop_duplicates("lead")


def _only(table: pa.Table, episodes: list[int]) -> pa.Table:
    return table.filter(pc.is_in(table["episode"], pa.array(episodes, pa.int64())))


def _renumbered(table: pa.Table, episodes: list[int]) -> pa.Table:
    table = _only(table, episodes)
    numbers = pc.index_in(table["episode"], pa.array(episodes, pa.int64())).cast(pa.int64())
    return table.set_column(table.schema.get_field_index("episode"), "episode", numbers)
