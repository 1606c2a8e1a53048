"""Tilts: distributions under which failures are common, and whose density ratio to the plain one is known.

A tilt is a normal distribution, perhaps with *loaded dice*. Where a task uses numbers only as coins or dice,
just the side on which each falls counts. To shift their normal distribution far enough to turn the coins
would also move every number within its side, which adds nothing but variance.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import log
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.special import ndtr, ndtri, xlogy

from planner.results.failures import FEWEST
from planner.stress.sampling.estimate import effective_count
from planner.stress.sampling.shrinkage import Normal, fit_normal
from planner.stress.sampling.space import Space

APART = 0.88
"""The share of a variance that lies between two groups that stand apart. A normal's halves have 0.64."""

SHORTEST = 6
"""Dice are fitted only to a stretch of at least this many numbers."""
MOST_CUTS = 3
_GRID = np.linspace(-3.5, 3.5, 351)
_SHARES = np.concatenate([[0], ndtr(_GRID), [1]])
_CUT_PRICE = 5.0
"""The log-likelihood that a cut must add. The best of so many in pure noise adds about 3."""


@dataclass(frozen=True)
class LoadedDice:
    """Changes how often numbers fall between some *cuts*, and leaves their distribution there as it was."""

    plain: NDArray
    """The share of the standard normal that lies below each cut, from 0 to 1."""
    loaded: NDArray
    """The share that lies below each cut once the dice are loaded."""
    stretch: range
    """The columns to which it applies."""

    @classmethod
    def fitted(cls, values: NDArray, weights: NDArray) -> Self | None:
        """Fit to `values` (N, D), or give None if a normal does as well. A weight of 1 is one sample."""
        length, cells = values.shape[1], len(_SHARES) - 1
        if length < SHORTEST:
            return None
        at = np.searchsorted(_GRID, values) + cells * np.arange(length)
        counts = np.bincount(at.ravel(), weights.ravel(), length * cells).reshape(length, cells)
        stretch = range(length)
        for _ in range(4):
            pooled = counts[stretch].sum(axis=0)
            cuts = _cuts(pooled)
            plain, seen = np.diff(_SHARES[cuts]), np.add.reduceat(pooled, cuts[:-1])
            loaded = (seen + 2 * plain) / (seen.sum() + 2)  # so that no side is ruled out
            gains = counts @ np.log(loaded / plain).repeat(np.diff(cuts))
            stretch = _best_stretch(gains)
        if len(stretch) < SHORTEST:
            return None
        values, weights = values[:, stretch], weights[:, stretch]
        mean = np.average(values, weights=weights)
        variance = max(np.average((values - mean) ** 2, weights=weights), 1)
        by_normal = weights.sum() * (mean**2 + variance - 1 - np.log(variance)) / 2
        if gains[stretch].sum() - _CUT_PRICE * len(cuts) <= by_normal:  # the stretch's ends are cuts too
            return None
        return cls(_SHARES[cuts], np.append(0, loaded.cumsum()), stretch)

    def load(self, values: NDArray) -> NDArray:
        """Turn standard normal `values` into draws of these dice. `unload` is the inverse."""
        return _through(values, self.loaded, self.plain)

    def unload(self, values: NDArray) -> NDArray:
        return _through(values, self.plain, self.loaded)

    def log_density_ratio(self, values: NDArray) -> NDArray:
        sides = np.searchsorted(ndtri(self.plain[1:-1]), values)
        return np.log(np.diff(self.loaded) / np.diff(self.plain))[sides]


def _through(values: NDArray, before: NDArray, after: NDArray) -> NDArray:
    return ndtri(np.interp(ndtr(values.astype(float)), before, after).clip(1e-15, 1 - 1e-15))


def _cuts(counts: NDArray) -> NDArray:
    """Choose cuts for a histogram, as indices into `_SHARES` with both ends. All but the best must pay."""
    cuts, below = np.array([0, len(counts)]), np.append(0, counts.cumsum())

    def likelihood(start: NDArray, stop: NDArray) -> NDArray:
        seen = below[stop] - below[start]
        return xlogy(seen, seen / (_SHARES[stop] - _SHARES[start]))

    for made in range(MOST_CUTS):
        new = np.setdiff1d(np.arange(len(counts)), cuts)
        start, stop = cuts[np.searchsorted(cuts, new) - 1], cuts[np.searchsorted(cuts, new)]
        gains = likelihood(start, new) + likelihood(new, stop) - likelihood(start, stop)
        if made and gains.max() < _CUT_PRICE:
            break
        cuts = np.sort(np.append(cuts, new[gains.argmax()]))
    return cuts


def _best_stretch(gains: NDArray) -> range:
    """The range of `gains` that has the greatest sum."""
    sums = np.append(0, gains.cumsum())
    stop = 1 + int((sums[1:] - np.minimum.accumulate(sums[:-1])).argmax())
    return range(int(sums[:stop].argmin()), stop)


class _Loaded(NamedTuple):
    dice: LoadedDice
    block: slice
    """The columns of an outline that are loaded."""
    masks: NDArray
    """(bins, block's length): which of its numbers are loaded, for each moment."""


@dataclass(frozen=True)
class Tilt:
    """A normal distribution of outlines. Its noise is moved to a random moment, and its dice are loaded.

    The gust that breaks a rule looks alike whenever it comes, so it is learned relative to that moment.
    """

    space: Space
    normal: Normal
    moments: NDArray
    """(bins,): the chance that the decisive moment lies in each bin."""
    dice: tuple[_Loaded, ...]

    @classmethod
    def fitted(
        cls, space: Space, outlines: NDArray, steps: NDArray, weights: NDArray, guide: NDArray
    ) -> Self:
        """Fit to `outlines` (N, D) whose margins were decided at `steps` (N,). See `fit_normal`."""
        bins, count, weights = space.bin_of(steps), effective_count(weights), weights / weights.sum()
        loaded, unloaded = tuple(_fit_dice(space, outlines, bins, count * weights)), outlines.copy()
        for dice, block, masks in loaded:
            np.copyto(unloaded[:, block], dice.unload(outlines[:, block]), where=masks[bins])
        normal = fit_normal(space.rolled(unloaded, -bins), weights, space.blocks, guide)
        spread = np.sqrt(weights @ np.square(bins - weights @ bins))
        moments = gaussian_filter1d(np.bincount(bins, weights, space.bins), 1e-3 + spread * count**-0.2)
        return cls(space, normal, moments / moments.sum(), loaded)

    def bolder(self, factor: float) -> list[Self]:
        """A tilt further out and a narrower one, as failures may lie beyond the close calls or amid them."""
        axes, centres, spreads = self.normal
        further = Normal(axes, factor * centres, spreads.clip(min=1) ** (factor**2))
        tighter = Normal(axes, centres, spreads ** (factor**2))
        return [replace(self, normal=each) for each in [further, tighter][: 1 + (spreads < 1).any()]]

    def draw(self, count: int, rng: np.random.Generator) -> NDArray:
        (axes, centres, spreads), outlines = self.normal, self.space.plain_outlines(count, rng)
        outlines += (centres + (spreads - 1) * (outlines @ axes.T)) @ axes
        outlines = self.space.rolled(outlines, bins := rng.choice(self.space.bins, count, p=self.moments))
        for dice, block, masks in self.dice:
            np.copyto(outlines[:, block], dice.load(outlines[:, block]), where=masks[bins])
        return outlines

    def density_ratio(self, outlines: NDArray) -> NDArray:
        """Its density over the plain one at each outline, which is the inverse of a weight."""
        bins, (axes, centres, spreads) = np.flatnonzero(self.moments), self.normal
        logs, changes = np.zeros((len(outlines), len(bins))), []
        for dice, block, masks in self.dice:
            logs += dice.log_density_ratio(outlines[:, block]) @ masks[bins].T
            changes.append((dice.unload(outlines[:, block]) - outlines[:, block], block, masks[bins]))
        for axis, centre, spread in zip(axes.astype("f4"), centres.tolist(), spreads.tolist(), strict=True):
            rolled = self.space.rolled(np.tile(axis, (len(bins), 1)), bins)
            unloading = sum(change @ (rolled[:, at] * mask).T for change, at, mask in changes)
            along = outlines @ rolled.T + unloading
            logs += (np.square(along) - np.square((along - centre) / spread)) / 2 - log(spread)
        return np.exp(logs.clip(-100, 200)) @ self.moments[bins]


def _fit_dice(space: Space, outlines: NDArray, bins: NDArray, counts: NDArray) -> Iterator[_Loaded]:
    """Fit dice to each block that gains by it. Noise is loaded for a while before its moment, never after."""
    for number, block in enumerate(space.blocks):
        columns = np.arange(block.stop - block.start)
        # For each moment, the place of each column in the order in which a stretch is counted.
        before = np.arange(space.bins)[:, np.newaxis] - columns
        places = before if number else np.tile(columns, (space.bins, 1))
        values = np.take_along_axis(outlines[:, block], places[bins], axis=1)  # the order is its own inverse
        if dice := LoadedDice.fitted(values, counts[:, np.newaxis] * (places[bins] >= 0)):
            yield _Loaded(dice, block, (places >= dice.stretch.start) & (places < dice.stretch.stop))


def fit_tilts(
    space: Space, outlines: NDArray, steps: NDArray, weights: NDArray, guide: NDArray
) -> list[tuple[Tilt, float]]:
    """Fit a tilt to each group of outlines that stands apart from the others, and give its share."""
    whole = Tilt.fitted(space, outlines, steps, weights, guide)
    along = space.rolled(outlines, -space.bin_of(steps)) @ whole.normal.axes.T
    upper = _upper_group(np.hstack([outlines[:, : space.fixed], along]), weights)
    if upper is None:
        return [(whole, 1.0)]
    # The lesser group gets more than its due, or chance could starve it.
    shares = (np.bincount(upper, weights) / weights.sum() + 0.5) / 2
    return [
        (tilt, share * part)
        for group, share in zip((~upper, upper), shares, strict=True)
        for tilt, part in fit_tilts(space, outlines[group], steps[group], weights[group], guide)
    ]


def _upper_group(values: NDArray, weights: NDArray) -> NDArray | None:
    """Which rows lie above the cleanest cut of any column of `values` (N, D), if that is clean enough."""
    if not values.size or effective_count(weights) < 3 * FEWEST:
        return None
    weights, order = weights / weights.sum(), values.argsort(axis=0)
    ordered, shares = np.take_along_axis(values - weights @ values, order, 0), weights[order]
    below = shares.cumsum(axis=0)[:-1]
    between = (shares * ordered).cumsum(axis=0)[:-1] ** 2 / (below * (1 - below) + 1e-9)
    between /= (shares * ordered**2).sum(axis=0) + 1e-30
    cut, column = np.unravel_index(between.argmax(), between.shape)
    upper = values[:, column] > values[order[cut, column], column]
    smaller = min(effective_count(weights[upper]), effective_count(weights[~upper]))
    return upper if between.max() > APART and smaller >= FEWEST else None


@dataclass(frozen=True)
class Mixture:
    """Tilts with their shares. The share that they leave is drawn plain, which bounds every weight."""

    space: Space
    parts: Sequence[tuple[Tilt, float]] = ()

    def draw(self, count: int, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
        """Draw `count` outlines, and say which of them were drawn plain."""
        chosen = np.searchsorted(np.cumsum([share for _, share in self.parts]), rng.random(count))
        outlines = np.empty((count, self.space.blocks[-1].stop), np.float32)
        for index, draw in enumerate([*(part.draw for part, _ in self.parts), self.space.plain_outlines]):
            outlines[chosen == index] = draw(int((chosen == index).sum()), rng)
        return outlines, chosen == len(self.parts)

    def density_ratio(self, outlines: NDArray) -> NDArray:
        plain = np.full(len(outlines), max(1.0 - sum(share for _, share in self.parts), 0.0))
        return sum((share * part.density_ratio(outlines) for part, share in self.parts), plain)
