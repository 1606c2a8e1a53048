"""The `summary` table, which has the rates of each goal key with their intervals, and its printed form.

A large run does not fit in memory. Each part of it is reduced to a `Tally`, and `summarise` adds those up.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.results.intervals import Sample, clopper_pearson

_MEANS = (
    *("success_rate", "stl_satisfied_rate", "pass_rate"),
    *("stl_mean", "return_mean", "steps_mean", "total_mean_s"),
)
_TRAFFIC_COUNTS = ("in_traffic", "separation_losses", "near_collisions")
_TRAFFIC_MEANS = {
    "well_clear_rate": "in_traffic",
    "pilot_well_clear_rate": "in_traffic",
    "delay_mean_s": "timed",
}
"""Each mean of the flights in traffic, and the column of `summary` that weighs it."""
_FIGURES = (
    *("success", "stl_satisfied", "passed", "stl_robustness", "return", "steps", "total_seconds"),
    *("separation_losses", "near_collisions", "well_clear", "pilot_well_clear", "delay_s"),
    *("simulations", "decisions", "decisions_changed"),
)
"""What a tally adds up. Most are columns of `episodes`, and `tally` works out the others."""
_LINE = "{:<8}{:>9}{:>9}{:>15}{:>8}{:>8}{:>9}{:>7}{:>7}"


class Tally(NamedTuple):
    """All that `summarise` needs of some rows of the `episodes` table. The driver keeps one for each part."""

    keys: NDArray[np.str_]
    """(K,): the goal keys."""
    sums: NDArray[np.float64]
    """(K, 2, figures): the sum of each of the `_FIGURES`, and the number of flights that have it."""
    closest_km: NDArray[np.float64] | None
    """(K,), or None if the table has no columns on traffic."""
    fingerprints: NDArray[np.uint64]
    """A hash of each distinct flight, key after key."""
    bounds: NDArray[np.int64]
    """(K + 1,): where each key's fingerprints begin."""
    episodes: Counter[tuple[str | None, int, int]]
    """The number of episodes, by a key, their flights of that key, and the successes among those. The key
    None stands for all of an episode's flights."""

    def total(self, figure: str) -> int:
        return int(self.sums[:, 0, _FIGURES.index(figure)].sum())


def tally(episodes: pd.DataFrame) -> Tally:
    """Add up rows of `episodes`. Rows that differ in nothing but `episode` are copies of one flight."""
    codes, keys = pd.factorize(episodes["key"], sort=True)
    # A column of integers arrives as floats if it has a null, and would then hash differently.
    columns = {
        name: column.to_numpy(np.float64) if pd.api.types.is_numeric_dtype(column) else column.array
        for name, column in episodes.items()
        if name != "episode"
    }
    hashes = pd.util.hash_pandas_object(pd.DataFrame(columns, copy=False), index=False).to_numpy()
    distinct = [np.unique(hashes[codes == code]) for code in range(len(keys))]
    bounds = np.cumsum([0, *map(len, distinct)])

    stored = episodes.reindex(columns=[*_FIGURES, "separation", "pilot_separation", "closest_km"]).astype(
        float
    )
    by_key = stored.assign(
        passed=stored["success"] * stored["stl_satisfied"],
        total_seconds=total_seconds(episodes),
        well_clear=np.where(stored["separation"].isna(), np.nan, stored["separation_losses"] == 0),
        pilot_well_clear=np.where(stored["pilot_separation"].isna(), np.nan, stored["pilot_separation"] >= 1),
    ).groupby(codes)
    sums = np.stack([by_key.sum(), by_key.count()], axis=1)[..., : len(_FIGURES)]
    closest = by_key["closest_km"].min().to_numpy() if "closest_km" in episodes else None
    return Tally(
        keys.to_numpy(str), sums, closest, np.concatenate(distinct), bounds, _count_episodes(episodes)
    )


def _count_episodes(episodes: pd.DataFrame) -> Counter[tuple[str | None, int, int]]:
    by_key = episodes.groupby(["key", "episode"], observed=True)["success"].agg(["size", "sum"])
    whole = by_key.groupby("episode").sum()
    keys = [*by_key.index.get_level_values("key").tolist(), *[None] * len(whole)]
    sizes, successes = np.vstack([by_key, whole]).T.tolist()
    return Counter(zip(keys, sizes, successes, strict=True))


def total_seconds(episodes: pd.DataFrame) -> pd.Series:
    """Each flight's time, flown and waited. It is NaN for one that ended in an error."""
    parts = episodes.reindex(columns=["seconds", "waited_s", "outcome"])
    return (parts["seconds"] + parts["waited_s"].fillna(0)).where(parts["outcome"] != "error")


def count_distinct(fingerprints: Sequence[NDArray[np.uint64]]) -> int:
    """Count distinct hashes by sorting them, as a hash table would take several times their memory."""
    joined = np.concatenate(fingerprints)
    joined.sort()
    return len(joined) - int(np.count_nonzero(joined[1:] == joined[:-1]))


def summarise(tallies: Sequence[Tally]) -> pd.DataFrame:
    """Make the `summary` table. A mean leaves out NaN, and is infinite if one of its terms is."""
    keys, codes = np.unique(np.concatenate([part.keys for part in tallies]), return_inverse=True)
    added, seen = np.zeros((len(keys), 2, len(_FIGURES))), defaultdict[str, list](list)
    with np.errstate(invalid="ignore"):  # opposite infinities
        np.add.at(added, codes, np.concatenate([part.sums for part in tallies]))
    for part in tallies:
        for key, (low, high) in zip(part.keys.tolist(), pairwise(part.bounds.tolist()), strict=True):
            seen[key].append(part.fingerprints[low:high])
    sums, counts = (pd.DataFrame(added[:, side], keys, _FIGURES) for side in (0, 1))
    means, flights = sums / counts, counts["success"].astype(np.int64)
    distinct = [count_distinct(seen[key]) for key in keys]
    trials = _trials(tallies, {**dict(distinct / flights), None: sum(distinct) / flights.sum()})
    _, low, high = np.transpose([clopper_pearson(means["success"][key], trials[key]) for key in keys])
    columns = {
        "episodes": flights,
        "success_rate": means["success"],
        "success_low": low,
        "success_high": high,
        "stl_mean": means["stl_robustness"],
        "stl_satisfied_rate": means["stl_satisfied"],
        "pass_rate": means["passed"],
        "return_mean": means["return"],
        "steps_mean": means["steps"],
        "total_mean_s": means["total_seconds"],
        "distinct": distinct,
        "trials": trials[None] * flights / flights.sum(),
    }
    if met := [(part.closest_km, part.keys) for part in tallies if part.closest_km is not None]:
        closest = pd.Series(*map(np.concatenate, zip(*met, strict=True)))
        columns |= {
            "in_traffic": counts["well_clear"].astype(np.int64),
            **sums[["separation_losses", "near_collisions"]].astype(np.int64),
            "timed": counts["delay_s"].astype(np.int64),
            "closest_km": closest.groupby(level=0).min(),
            "well_clear_rate": means["well_clear"],
            "pilot_well_clear_rate": means["pilot_well_clear"],
            "delay_mean_s": means["delay_s"],
        }
    return pd.DataFrame(columns, keys).reset_index(names="key")


def _trials(tallies: Sequence[Tally], distinct: Mapping[str | None, float]) -> dict[str | None, float]:
    """How many independent trials each key's rate is worth. `distinct` is its share of distinct flights."""
    rows = defaultdict[str | None, list](list)
    for (key, size, successes), count in sum((part.episodes for part in tallies), Counter[Any]()).items():
        rows[key].append((successes, size, count * distinct[key]))
    # Sorted, so that the rounding does not depend on how the episodes were cut into parts.
    return {key: Sample(*np.transpose(sorted(each))).trials() for key, each in rows.items()}


def total(summary: pd.DataFrame) -> dict[str, Any]:
    """Combine rows of `summary` tables into one. It has figures on traffic only if a flight met any."""
    # Older releases stored none of these columns. `Run.summary` works them out in full.
    later = {"distinct": summary["episodes"], "timed": summary.get("in_traffic"), "total_mean_s": np.nan}
    summary = summary.assign(**{name: column for name, column in later.items() if name not in summary})
    row: dict[str, Any] = {name: int(summary[name].sum()) for name in ("episodes", "distinct")}
    row |= {name: _mean(summary[name], summary["episodes"]) for name in _MEANS}
    if "in_traffic" in summary and summary["in_traffic"].sum():
        row |= {name: int(summary[name].sum()) for name in _TRAFFIC_COUNTS}
        row["closest_km"] = summary["closest_km"].min()
        row |= {name: _mean(summary[name], summary[count]) for name, count in _TRAFFIC_MEANS.items()}
    return row


def _mean(means: pd.Series, counts: pd.Series) -> float:
    weight = counts[means.notna()].sum()
    return sum(means.dropna() * counts[means.notna()]) / weight if weight else np.nan


def key_order(key: str) -> tuple[bool, str]:
    """A key for sorting, by which arrivals come before departures."""
    return key.startswith("R-"), key


def format_summary(summary: pd.DataFrame, noun: str = "flights") -> str:
    """One iteration's `summary` table in 80 columns: arrivals, then departures, then their total."""
    rows = sorted(summary.to_dict("records"), key=lambda row: key_order(row["key"]))
    whole = {"key": "all", **total(summary)}
    trials = summary["trials"].sum() if "trials" in summary else whole["distinct"]
    _, whole["success_low"], whole["success_high"] = clopper_pearson(whole["success_rate"], trials)
    width = max(len(row["key"]) for row in rows)  # a user's keys may be long
    *lines, last = (_format_row(row | {"key": row["key"].ljust(width)}) for row in (*rows, whole))
    header = _LINE.format(
        "key".ljust(width), noun, "success", "95% interval", "rules", "pass", "STL mean", "return", "steps"
    )
    rule = "-" * len(header)
    traffic = [format_traffic(whole)] if "in_traffic" in whole else []
    table = [header, rule, *lines, rule, last]
    return "\n".join([*table, *format_copies(whole, noun), *traffic])


def format_copies(row: Mapping[str, Any], noun: str) -> list[str]:
    """Say how many flights of a `total` are distinct, unless all are."""
    line = f"Distinct {noun}: {row['distinct']:,}. The intervals count copies once."
    return [line] if row["distinct"] < row["episodes"] else []


def format_traffic(row: Mapping[str, Any]) -> str:
    """A few lines on the flights that were not alone, from a `total`."""
    flights, losses, near = (f"{row[name]:,.0f}" for name in _TRAFFIC_COUNTS)
    pilots = row["pilot_well_clear_rate"]
    beside = f" (the recorded pilots: {percent(pilots)})" if np.isfinite(pilots) else ""
    closest = f" Closest: {row['closest_km']:.2f} km." if np.isfinite(row["closest_km"]) else ""
    delay = f" Traffic delayed it by {row['delay_mean_s']:.1f} s." if np.isfinite(row["delay_mean_s"]) else ""
    lines = [
        f"Well clear: {percent(row['well_clear_rate'])} of {flights} flights in traffic{beside}.",
        f"Losses of separation: {losses}. Near collisions: {near}.{closest}",
        f"The mean flight took {row['total_mean_s']:.1f} s, flown and waited.{delay}",
    ]
    return "\n".join(lines)


def _format_row(row: dict) -> str:
    return _LINE.format(
        row["key"],
        f"{row['episodes']:,}",
        percent(row["success_rate"]),
        span(row["success_low"], row["success_high"]),
        percent(row["stl_satisfied_rate"]),
        percent(row["pass_rate"]),
        format(row["stl_mean"], ".1e" if abs(row["stl_mean"]) >= 999 else ".3f"),
        f"{row['return_mean']:.3f}",
        f"{row['steps_mean']:.1f}",
    )


def span(low: float, high: float) -> str:
    """Write the interval of a rate, as in `50.9-91.3%`."""
    return f"{percent(low)[:-1]}-{percent(high)}"


def percent(rate: float) -> str:
    """A rate in percent, to a tenth. It is never rounded up to a 100% that would hide a failure."""
    return f"{0.999 if 0.999 < rate < 1 - 1e-12 else rate:.1%}"
