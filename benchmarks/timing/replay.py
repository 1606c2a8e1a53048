"""Stand-ins that do their work once, and then repeat it. Workers load them, so they have a module."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from planner.results.layout import part_name
from planner.results.parts import Outbox
from planner.task.setup import PIECE_EPISODES, Setup

_flown, _posted = [], []


class Replay(Setup):
    """Flies one piece."""

    def steps(self, scenarios, predict, first=0, watch=None):
        if not _flown:
            rows = scenarios[:PIECE_EPISODES].assign(episode=range(PIECE_EPISODES))
            _flown.extend(filter(None, super().steps(rows, predict)))
        for start, end in pairwise(
            [*range(first, first + len(scenarios), PIECE_EPISODES), first + len(scenarios)]
        ):
            tables = {}
            for name, table in _flown[0].tables.items():
                table = table.filter(pc.less(table["episode"], end - start))
                tables[name] = table.set_column(0, "episode", pc.add(table["episode"], start))
            # Unlike each other, so that the tallies are as large as those of distinct flights.
            episodes = tables["episodes"]
            unlike = pc.add(episodes["return"], pc.multiply(episodes["episode"], 1e-9))
            tables["episodes"] = episodes.set_column(episodes.column_names.index("return"), "return", unlike)
            yield _flown[0]._replace(first=start, episodes=end - start, tables=tables)


class Idle(Replay):
    """Goes with `Linking`, which reads the rows of the first part alone."""

    def steps(self, scenarios, predict, first=0, watch=None):
        if not _posted:
            return super().steps(scenarios, predict, first)
        starts = range(first, first + len(scenarios), PIECE_EPISODES)
        return (_flown[0]._replace(first=start) for start in starts)


class Linking(Outbox):
    """Stores one part. The others have links to its files, and its tally with other fingerprints."""

    def post(self, first, pieces):
        if not _posted:
            _posted.append(super().post(first, pieces))
            return _posted[0]
        part, number = _posted[0], first // self.part_episodes
        for folder in (Path(self.folder, table) for table in part.stamps):
            (folder / part_name(number)).hardlink_to(folder / part_name(part.number))
        tally = part.tally._replace(fingerprints=part.tally.fingerprints + np.uint64(number))
        return replace(part, number=number, tally=tally)
