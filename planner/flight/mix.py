"""What flies at an airport: how many of each kind of flight, by which way, and on which runway."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planner.flight.airport import RUNWAYS, SECTORS

FORMAT = 1
CALM = 1.0
"""With more wind along the runway than this, in m/s, pilots land into it. With less, they follow custom."""


@dataclass(frozen=True)
class Mix:
    """Counts of recorded flights."""

    routes: Mapping[tuple[str, str], int]
    """The number of flights for each start and goal."""
    calm_runways: tuple[int, ...]
    """The number of flights that used each runway end in calm air."""
    winds: tuple[tuple[float, float], ...]
    """A sample of their winds, in m/s."""

    def kinds(self) -> NDArray:
        """(3,): the shares of arrivals, departures and circuits."""
        counts = Counter[int]()
        for (start, goal), count in self.routes.items():
            counts[2 if start == goal else int(start in RUNWAYS)] += count
        return _shares([counts[kind] for kind in range(3)])

    def sectors(self, runway: str, arriving: bool) -> NDArray:
        """(SECTORS,): the shares of a runway's arrivals or departures. Without any, the other's stand in."""

        def counts(runway: str) -> list[int]:
            return [self.routes.get((way, runway) if arriving else (runway, way), 0) for way in SECTORS]

        return _shares(counts(runway) if any(counts(runway)) else np.sum(list(map(counts, RUNWAYS)), axis=0))

    def runways(self, wind_x: float) -> NDArray:
        """(RUNWAYS,): the chance that each is in use."""
        return _shares(self.calm_runways if abs(wind_x) <= CALM else [wind_x < 0, wind_x > 0])

    def record(self) -> dict[str, Any]:
        """The mix as JSON can hold it."""
        routes = {f"{start}-{goal}": count for (start, goal), count in sorted(self.routes.items())}
        winds = list(map(list, self.winds))
        return {"format": FORMAT, "routes": routes, "calm_runways": list(self.calm_runways), "winds": winds}

    @classmethod
    def from_record(cls, record: Any) -> Mix:
        """Raises ValueError unless `record` is one that `Mix.record` made."""
        try:
            routes = {tuple(route.split("-")): int(count) for route, count in record["routes"].items()}
            winds = tuple((float(x), float(y)) for x, y in record["winds"])
            first, second = map(int, record["calm_runways"])
            if record["format"] == FORMAT and min(first, second, *routes.values()) >= 0 and winds:
                return cls({(start, goal): n for (start, goal), n in routes.items()}, (first, second), winds)
        except (AttributeError, KeyError, TypeError):
            pass
        raise ValueError("its mix of traffic cannot be read")


def _shares(counts: Any) -> NDArray:
    counts = np.array(counts, float)
    return counts / counts.sum() if counts.any() else np.full(len(counts), 1 / len(counts))
