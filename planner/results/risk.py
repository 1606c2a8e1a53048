"""What a safety study shows: its risk ratios, and what the logic cost. docs/safety.md has the method."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from planner.errors import InputError
from planner.flight.piloted.pilot import MOVE_S
from planner.results.intervals import TAIL, Interval, Sample, mean_interval
from planner.results.location import Place, locate
from planner.results.measures import WITH, WITHOUT, is_risk_study
from planner.results.runs import Run
from planner.results.summary import total_seconds
from planner.settings.run import PLANNER
from planner.units import FOOT_KM

SIDES = WITH, WITHOUT
RISK_FILE = "risk.json"
TITLES = {"well_clear": "Loss of well clear", "near_collision": "Near collision"}


class Pairing(NamedTuple):
    """The number of encounters that had an event on both sides, only without the logic, and only with it."""

    unresolved: int
    resolved: int
    caused: int

    def ratio(self) -> Interval:
        """The events with the logic over those without, by Bonett and Price's hybrid score interval (2006).

        It allows for the pairing. Its correction for continuity makes it hold where events are few or none.
        """
        counts, either = np.array([self.caused, self.resolved]) + self.unresolved, sum(self)
        if not either:
            return Interval(math.nan, 0.0, math.inf)
        paired = math.sqrt((self.resolved + self.caused + 2) / np.prod(counts + 1.0))
        z = ndtri(1 - TAIL) * paired / np.sqrt((1 - (counts + 1) / (either + 2)) / (counts + 1)).sum()
        # Wilson's limits for each side's share of those encounters, less a factor that the ratio cancels.
        lows, highs = (
            half_off + z**2 / 2 + sign * z * np.sqrt(half_off * (1 - half_off / either) + z**2 / 4)
            for sign in (-1, 1)
            for half_off in [(counts + sign / 2).clip(0, either)]
        )
        lows[counts == 0] = 0
        with np.errstate(divide="ignore"):
            return Interval(*map(float, (counts[0] / counts[1], lows[0] / highs[1], highs[0] / lows[1])))


@dataclass(frozen=True)
class Study:
    """A folder of `planner risk`: the same encounters, flown with an avoidance logic and without it."""

    path: Place
    runs: dict[str, Run]
    """By their sides: `with` and `without`."""
    encounters: pd.DataFrame
    """A row for each, by its number, and the ownship's figures as columns such as `well_clear_with`.

    `well_clear` and `near_collision` are its least separation, where under 1 is within that cylinder.
    It also has `success`, `outcome`, `total_seconds`, and `overruled_s`: how long the logic did not return
    `planned`.
    """

    def pairing(self, cylinder: str) -> Pairing:
        equipped, bare = (self.encounters[f"{cylinder}_{side}"] < 1 for side in SIDES)
        return Pairing(*(int(each.sum()) for each in (equipped & bare, bare & ~equipped, equipped & ~bare)))

    def ratio(self, cylinder: str) -> Interval:
        """Give the risk ratio of a `cylinder`, which is `well_clear` or `near_collision`.

        A logic that changed no encounter has a ratio of 1, even if none of them had the event.
        """
        ratio, (equipped, bare) = self.pairing(cylinder).ratio(), self._sides(cylinder)
        return ratio._replace(value=1.0) if equipped.equals(bare) else ratio

    def extra_seconds(self) -> Interval:
        """The time that the logic added to a flight, of those that reached their goal on both sides."""
        (equipped, bare), reached = self._sides("total_seconds"), np.logical_and(*self._sides("success"))
        return mean_interval(Sample.of((equipped - bare)[reached], self.encounters.index[reached]))

    def record(self) -> dict[str, Any]:
        """Give the study's figures for JSON, where null stands for what has no finite value."""
        rows, cylinders = self.encounters, self.runs[WITH].record["inputs"]["cylinders"]
        record: dict[str, Any] = {"encounters": len(rows)}
        for name, (radius, height) in cylinders.items():
            shares = {side: float((rows[f"{name}_{side}"] < 1).mean()) for side in SIDES}
            ratio, pairing = _finite(("ratio", "low", "high"), self.ratio(name)), self.pairing(name)._asdict()
            record[name] = shares | ratio | pairing | {"radius_km": radius, "height_km": height}
        return record | {
            "extra_seconds": _finite(("mean", "low", "high"), self.extra_seconds()),
            "missed_goals": {side: int((~rows[f"success_{side}"]).sum()) for side in SIDES},
            "met_ground": {side: int(rows[f"outcome_{side}"].eq("ground").sum()) for side in SIDES},
            "overruled": int((rows["overruled_s_with"] > 0).sum()),
        }

    def verdict(self) -> list[str]:
        """The lines that `planner risk` prints."""
        run, extra, count = self.runs[WITH], self.extra_seconds(), len(self.encounters)
        spread = run.settings["spread"] // MOVE_S * MOVE_S  # `Encounters` shifts flights by whole moves
        timed = f"drawn evenly from those within {spread} s of a loss of well clear"
        if spread != run.settings["spread"]:
            timed += f" (--spread is rounded down to a multiple of {MOVE_S} s)"
        chosen = timed if run.record["inputs"]["timed"] else "as listed"
        lines = [f"{count:,} encounters, {chosen}. All have the same weight.", self._table(), *self._doubts()]
        if run.settings["ownship"] != PLANNER:  # which is the pilot, and so overrules nobody
            lines.append(f"The logic overruled the pilot in {self.record()['overruled']:,} of {count:,}.")
        if not math.isnan(extra.value):
            lines.append("The logic added {:.1f} s a flight (95% interval {:.1f} to {:.1f}).".format(*extra))
        missed = "The ownship missed its goal in {with:,} with it, and in {without:,} without."
        lines.append(missed.format(**self.record()["missed_goals"]))
        if grounded := self.record()["met_ground"][WITH]:
            lines.append(f"With it, {grounded:,} met the ground. A flight cut short flatters the ratios.")
        if crashed := run.table("episodes", ["episode"])["episode"].nunique() - count:
            lines.append(f"Left out: {crashed:,} that ended in an error. The tables `errors` say why.")
        return lines

    def headline(self) -> str:
        """Both ratios in one sentence, for a report."""
        ratios = ("{}, {} ({})".format(TITLES[n].lower(), *_ratio_in_words(self.ratio(n))) for n in TITLES)
        return f"The risk ratios of {self.path}, with 95% intervals: {'; '.join(ratios)}."

    def examples(self) -> list[int]:
        """The closest encounter that the logic resolved, that it left unresolved, and that it caused."""
        equipped, bare = self._sides("well_clear")
        kinds = (
            bare[(bare < 1) & (equipped >= 1)],
            equipped[(equipped < 1) & (bare < 1)],
            equipped[(equipped < 1) & (bare >= 1)],
        )
        return [int(kind.idxmin()) for kind in kinds if len(kind)] or [int(bare.idxmin())]

    def _doubts(self) -> list[str]:
        """A line for each event that the logic may have changed, but whose ratio cannot be told from 1."""
        return [
            f"{title}: the interval includes 1, so the logic may help or harm. More --episodes narrow it."
            for name, title in TITLES.items()
            if self.ratio(name).low <= 1 <= self.ratio(name).high and not pd.Series.equals(*self._sides(name))
        ]

    def _table(self) -> str:
        rows = {}
        for name, cylinder in self.runs[WITH].record["inputs"]["cylinders"].items():
            unresolved, resolved, caused = self.pairing(name)
            ratio, interval = _ratio_in_words(self.ratio(name))
            rows[TITLES[name]] = {
                "within (ft)": " by ".join(f"{km / FOOT_KM:,.0f}" for km in cylinder),
                WITHOUT: unresolved + resolved,
                WITH: unresolved + caused,
                "resolved": resolved,
                "caused": caused,
                "risk ratio": ratio,
                "95% interval": interval,
            }
        return pd.DataFrame.from_dict(rows, orient="index").to_string()

    def _sides(self, column: str) -> list[pd.Series]:
        return [self.encounters[f"{column}_{side}"] for side in SIDES]


def read_study(folder: str | Place) -> Study:
    """Open a folder of `planner risk`."""
    path = locate(folder)
    if not is_risk_study(path):
        raise InputError(f"{path}: not a finished safety study; it needs the runs {WITH} and {WITHOUT}")
    runs = {side: Run(path / side) for side in SIDES}
    sides = [_ownship(run).add_suffix(f"_{side}") for side, run in runs.items()]
    return Study(path, runs, pd.concat(sides, axis=1, join="inner"))


def _ownship(run: Run) -> pd.DataFrame:
    flights = run.table("episodes", ["episode", "aircraft", "success", "outcome", "seconds", "waited_s"])
    own = flights[flights["aircraft"] == 0].set_index("episode")
    near = run.table("encounters").drop(columns="iteration").set_index("episode")
    return near.join(own[["success", "outcome"]].assign(total_seconds=total_seconds(own)))


def _ratio_in_words(ratio: Interval) -> tuple[str, str]:
    value = "unknown" if math.isnan(ratio.value) else f"{ratio.value:.3f}"
    return value, f"{ratio.low:.3f} to {ratio.high:.3f}"


def _finite(names: tuple[str, ...], interval: Interval) -> dict[str, float | None]:
    return dict(zip(names, (value if math.isfinite(value) else None for value in interval), strict=True))
