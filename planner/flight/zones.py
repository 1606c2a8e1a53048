"""Named places and areas in the airport's frame, and how far a point lies from each."""

from __future__ import annotations

import math
import re
from collections import UserDict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models.compiled import compiled, inlined
from planner.errors import InputError, did_you_mean

MEASURES = ("inside", "over", "distance", "clearance")
OBSTACLES = "obstacles"
"""The zone of all the obstacles together."""

_SIGNAL = re.compile(rf"({'|'.join(MEASURES)})\((.*)\)", re.DOTALL)
_VECTOR_MINIMUM = {"nnan", "nsz"}  # these flags let a minimum be vectorised, and change no rounding


class Limit(NamedTuple):
    """A floor or a ceiling."""

    km: float
    above_ground: bool = False
    """Whether it is above the terrain, and not above the field."""


@dataclass(frozen=True, eq=False)
class Slab:
    """An area from a floor to a ceiling."""

    rings: tuple[NDArray, ...]
    floor: Limit
    ceiling: Limit

    def depth(self, x: ArrayLike, y: ArrayLike, height: ArrayLike, agl: ArrayLike) -> NDArray:
        """The km to its nearest wall, floor or ceiling, negative outside."""
        limits = self.floor, self.ceiling
        over_floor, over_ceiling = (np.subtract(agl if at.above_ground else height, at.km) for at in limits)
        return np.minimum(self._outlines.depth(x, y), np.minimum(over_floor, -over_ceiling))

    @cached_property
    def _outlines(self) -> _Edges:
        return _Edges(self.rings)


@dataclass(frozen=True, eq=False)
class Zone:
    """A named area, line or point. Each ring and line is (n, 2): x and y in km."""

    rings: tuple[NDArray, ...]
    """The closed outlines of its areas, which do not overlap, and of their holes."""
    lines: tuple[NDArray, ...]
    """Its lines and points. A point has one row."""
    slabs: tuple[Slab, ...] = ()
    """The air that it fills, if it has any floor or ceiling. They may overlap."""
    tops: NDArray | None = None
    """If its points are obstacles, the km above the field to which each rises."""

    def over(self, x: ArrayLike, y: ArrayLike) -> NDArray:
        """The km to the nearest outline, negative outside."""
        return self._outlines.depth(x, y)

    def inside(self, x: ArrayLike, y: ArrayLike, height: ArrayLike, agl: ArrayLike) -> NDArray:
        """The km to the nearest wall, floor or ceiling of its `slabs`, negative outside."""
        return np.maximum.reduce([slab.depth(x, y, height, agl) for slab in self.slabs])

    def distance(self, x: ArrayLike, y: ArrayLike) -> NDArray:
        """The km over the ground to its nearest part, and 0 in an area."""
        if self.tops is not None:
            return self.clearance(x, y, -math.inf)
        to_area = np.maximum(-self.over(x, y), 0) if self.rings else math.inf
        return np.minimum(to_area, np.abs(self._strokes.depth(x, y)) if self.lines else math.inf)

    def clearance(self, x: ArrayLike, y: ArrayLike, height: ArrayLike) -> NDArray:
        """The km in a straight line to the nearest obstacle, each of which is a mast up to its top."""
        x, y, height = (np.array(each, float, order="C") for each in np.broadcast_arrays(x, y, height))
        gaps = np.empty(x.shape)
        _clearances(self._masts, x.ravel(), y.ravel(), height.ravel(), gaps.ravel())
        return gaps

    def within(self, km: float) -> Zone:
        """The zone without the obstacles that lie this much farther from the origin than its nearest."""
        if self.tops is None:
            return self
        away = np.hypot(*self._masts[:2])
        masts = self._masts.T[away <= away.min() + km]
        return Zone((), tuple(masts[:, np.newaxis, :2]), tops=masts[:, 2])

    def record(self) -> dict[str, list]:
        """The zone as run.json stores it. JSON has no infinity, so a missing floor or ceiling is null."""
        record = {"rings": _lists(self.rings), "lines": _lists(self.lines)}
        for slab in self.slabs:
            limits = (None if math.isinf(limit.km) else list(limit) for limit in (slab.floor, slab.ceiling))
            record.setdefault("slabs", []).append([_lists(slab.rings), *limits])
        return record if self.tops is None else record | {"tops": self.tops.tolist()}

    @classmethod
    def from_record(cls, record: Mapping[str, list]) -> Zone:
        slabs = tuple(
            Slab(_arrays(rings), Limit(*floor or [-math.inf]), Limit(*ceiling or [math.inf]))
            for rings, floor, ceiling in record.get("slabs", ())
        )
        tops = np.array(record["tops"], float) if "tops" in record else None
        return cls(_arrays(record["rings"]), _arrays(record["lines"]), slabs, tops)

    @cached_property
    def _outlines(self) -> _Edges:
        return _Edges(self.rings)

    @cached_property
    def _strokes(self) -> _Edges:
        return _Edges(line.repeat(2, axis=0) if len(line) == 1 else line for line in self.lines)

    @cached_property
    def _masts(self) -> NDArray:
        """(3, n): x, y and top, in the order of x."""
        masts = np.column_stack([np.concatenate(self.lines), np.asarray(self.tops)])
        return masts[masts[:, 0].argsort(kind="stable")].T.copy()


class Zones(UserDict[str, Zone]):
    """Zones by name. Rules read them as signals with names such as `over(village)`."""

    def for_flights(self) -> Zones:
        """The zones that flights in the ring need. Call it once their rules are parsed."""
        return self

    def signal(self, measure: str, written: str) -> str:
        """The signal for one of the `MEASURES` of a zone, whose name may be `written` as `old_mill`."""
        if not self:
            raise InputError(f"there is no zone {written!r}; name a file of zones with --zones")
        word = _word(written)
        names = [written] if written in self else [name for name in self if _word(name) == word]
        if not names:
            raise InputError(f"there is no zone {written!r}; {did_you_mean(written, self)}")
        if len(names) > 1:
            choices = f'"{names[0]}" or "{names[1]}"'
            raise InputError(f"{written!r} may be {choices}; write one of those, in quotes")
        zone = self[names[0]]
        if measure in ("inside", "over") and not zone.rings:
            raise InputError(f"{written!r} is a point or a line, and has no inside; use distance")
        if measure == "clearance" and zone.tops is None:
            raise InputError(f"{written!r} is not of a file of obstacles; use distance or inside")
        return f"{'over' if measure == 'inside' and not zone.slabs else measure}({names[0]})"

    def signals(
        self, names: Iterable[str], x: ArrayLike, y: ArrayLike, height: ArrayLike, agl: ArrayLike
    ) -> dict[str, NDArray]:
        """Work out the signals in `names` that belong to a zone. Each is shaped like `x` and `y`."""
        heights = {"inside": (height, agl), "clearance": (height,)}
        found = filter(None, map(_SIGNAL.fullmatch, names))
        return {each[0]: getattr(self[each[2]], each[1])(x, y, *heights.get(each[1], ())) for each in found}

    def record(self) -> dict[str, dict[str, list]]:
        """The zones as run.json stores them."""
        return {name: zone.record() for name, zone in self.items()}

    @classmethod
    def from_record(cls, record: Mapping[str, Mapping[str, list]]) -> Zones:
        return cls({name: Zone.from_record(zone) for name, zone in record.items()})


def zone_of(signal: str) -> str | None:
    """The name of the zone that a signal measures, if any."""
    found = _SIGNAL.fullmatch(signal)
    return found[2] if found else None


def depends_on_height(signal: str) -> bool:
    """Whether a zone's signal needs the height. Without a floor or a ceiling, `inside` is named `over`."""
    return signal.startswith(("inside(", "clearance("))


def _lists(arrays: Iterable[NDArray]) -> list:
    return [each.tolist() for each in arrays]


def _arrays(lists: Iterable[list]) -> tuple[NDArray, ...]:
    return tuple(np.array(each, float) for each in lists)


def _word(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


class _Edges:
    """A zone's n edges, in about √n runs with a box around each, so that a point can skip most runs."""

    def __init__(self, lines: Iterable[NDArray]) -> None:
        ends = np.concatenate([np.hstack([line[:-1], line[1:]]) for line in lines])
        lengths = ((ends[:, 2:] - ends[:, :2]) ** 2).sum(axis=1)
        self._edges = np.vstack([ends.T, 1 / np.where(lengths > 0, lengths, math.inf)]).copy()
        edges_a_run = 8 * (1 + math.isqrt(len(ends)) // 8)  # a multiple of the processor's vector width
        self._cuts = np.append(np.arange(0, len(ends), edges_a_run), len(ends)).astype(np.uint64)
        runs = [ends[start:stop].reshape(-1, 2) for start, stop in pairwise(self._cuts)]
        # With room for rounding, so that a depth never depends on which run was tried first.
        self._boxes = np.array([[*run.min(axis=0) - 1e-9, *run.max(axis=0) + 1e-9] for run in runs])

    def depth(self, x: ArrayLike, y: ArrayLike) -> NDArray:
        x, y = np.array(x, float, order="C"), np.array(y, float, order="C")
        depths = np.empty(x.shape)
        _depths(self._edges, self._cuts, self._boxes, x.ravel(), y.ravel(), depths.ravel())
        return depths


@compiled(fastmath=_VECTOR_MINIMUM)
def _depths(edges: NDArray, cuts: NDArray, boxes: NDArray, xs: NDArray, ys: NDArray, depths: NDArray) -> None:
    """The distance to the nearest edge, negative unless a ray toward +x crosses an odd number of them."""
    nearest = 0  # the last point's nearest run, which is likely to be this one's too
    for at in range(len(xs)):
        x, y, first, odd = xs[at], ys[at], nearest, False
        least = _least_square(edges, cuts[first], cuts[first + 1], x, y)
        for run in range(len(boxes)):
            left, low, right, high = boxes[run, 0], boxes[run, 1], boxes[run, 2], boxes[run, 3]
            if run != first and max(left - x, x - right, 0.0) ** 2 + max(low - y, y - high, 0.0) ** 2 < least:
                square = _least_square(edges, cuts[run], cuts[run + 1], x, y)
                if square < least:
                    least, nearest = square, run
            if low <= y < high and x < right:
                for edge in range(cuts[run], cuts[run + 1]):
                    x0, y0, x1, y1 = edges[0, edge], edges[1, edge], edges[2, edge], edges[3, edge]
                    if (y0 > y) != (y1 > y):
                        odd ^= x < x0 + (y - y0) * (x1 - x0) / (y1 - y0)
        depths[at] = np.sqrt(least) if odd else -np.sqrt(least)


@inlined(fastmath=_VECTOR_MINIMUM)
def _least_square(edges: NDArray, start: int, stop: int, x: float, y: float) -> float:
    least = np.inf
    for edge in range(start, stop):
        x0, y0 = edges[0, edge], edges[1, edge]
        dx, dy = edges[2, edge] - x0, edges[3, edge] - y0
        along = min(max(((x - x0) * dx + (y - y0) * dy) * edges[4, edge], 0.0), 1.0)
        least = min(least, (x - x0 - along * dx) ** 2 + (y - y0 - along * dy) ** 2)
    return least


@compiled
def _clearances(masts: NDArray, xs: NDArray, ys: NDArray, heights: NDArray, gaps: NDArray) -> None:
    """Fill in the `gaps`. Each point looks both ways along x, until no mast there could be nearer."""
    for at in range(len(xs)):
        middle, least = np.searchsorted(masts[0], xs[at]), np.inf
        for mast, step in ((middle, 1), (middle - 1, -1)):
            while 0 <= mast < masts.shape[1]:
                along, across = masts[0, mast] - xs[at], masts[1, mast] - ys[at]
                if along**2 >= least:
                    break
                least = min(least, along**2 + across**2 + max(heights[at] - masts[2, mast], 0.0) ** 2)
                mast += step
        gaps[at] = np.sqrt(least)
