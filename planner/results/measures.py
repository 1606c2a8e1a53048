"""What runs are rated and compared by, as one number for each flight that was due."""

from collections.abc import Sequence

import pandas as pd

from planner.results.days import day_flights, hours_of, is_days
from planner.results.layout import RUN_FILE
from planner.results.location import Place
from planner.results.runs import Run
from planner.results.summary import total, total_seconds

WITH, WITHOUT = "with", "without"
"""The two runs in a folder of `planner risk`, whose ownship is aircraft 0."""
OWNSHIP = "ownship_"
"""Before the name of a measure, it leaves out the other aircraft."""

_SHARES = ("passed", "success", "stl_satisfied", "not_flown", "failure_rate", "steered_failure_rate")
_COUNTS = ("separation_losses", "near_collisions", "go_arounds", "runway_conflicts")
RATES = (*_SHARES, *(OWNSHIP + name for name in _SHARES))
"""Each flight has 0 or 1, so their means are shares."""
EVENTS = (*RATES, *_COUNTS, *(OWNSHIP + name for name in _COUNTS))
"""Each flight has a share or a count, which is the same for most."""

_ALWAYS = ("passed", "success", "stl_robustness", "return", "steps", "total_seconds")
_OF_DAYS = ("movements_per_hour", "not_flown")
_OF_OWNSHIP = ("passed", "total_seconds", "separation_losses", "near_collisions")
_DERIVED = ("passed", "total_seconds", *_OF_DAYS)
_TITLES = {
    "success": "reached goal",
    "stl_satisfied": "kept rules",
    "stl_robustness": "robustness",
    "total_seconds": "time, flown and waited (s)",
    "movements_per_hour": "movements an hour",
    "separation_losses": "losses of well clear a flight",
    "near_collisions": "near collisions a flight",
    "go_arounds": "go-arounds a flight",
    "runway_conflicts": "runway conflicts a flight",
    "failure_rate": "failed",
    "steered_failure_rate": "failed, if all give warning",
}
_NEEDED = (
    "episode",
    "aircraft",
    "start",
    "goal",
    "key",
    "success",
    "stl_satisfied",
    "outcome",
    "seconds",
    "waited_s",
)


def title_of(measure: str) -> str:
    """What a measure is called in tables and figures."""
    name = measure.removeprefix(OWNSHIP)
    return "ownship: " * (name != measure) + _TITLES.get(name, name.replace("_", " "))


def is_risk_study(folder: Place) -> bool:
    return all((folder / side / RUN_FILE).exists() for side in (WITH, WITHOUT))


def measures_of(run: Run) -> list[str]:
    """The usual measures that mean something for this run."""
    in_traffic, stored = (
        "in_traffic" in total(run.summary()),
        run.columns("episodes"),
    )
    names = [*_ALWAYS, *_OF_DAYS * is_days(run), *(name for name in _COUNTS if in_traffic and name in stored)]
    if run.path.name in (WITH, WITHOUT) and is_risk_study(run.path.parent):
        names += [OWNSHIP + name for name in _OF_OWNSHIP if name in names]
    return names


def measure_flights(run: Run, measures: Sequence[str], iteration: int | None = None) -> pd.DataFrame:
    """A row for each flight that was due, with the columns that name it in `episodes`, and the `measures`.

    A flight that a day was too busy to fly has not `passed`, and has NaN for whatever needs a path.
    """
    iteration = run.last if iteration is None else iteration
    bare = {name: name.removeprefix(OWNSHIP) for name in measures}
    columns = [name for name in bare.values() if name not in _DERIVED]
    if is_days(run):
        flights = day_flights(run, columns, iteration)
        due = flights.groupby("episode")["aircraft"].transform("size")
        # Scaled so that the mean over a day's flights is that day's figure.
        flights["movements_per_hour"] = flights["movements"] * due / hours_of(run)
    else:
        needed = [name for name in run.columns("episodes", iteration) if name in _NEEDED]
        flights = run.table("episodes", list(dict.fromkeys([*needed, *columns])), iteration)
        flights = flights.assign(flown=True, movements_per_hour=float("nan"))
    flights = flights.assign(
        passed=flights["success"].eq(True) & flights["stl_satisfied"].eq(True),
        total_seconds=total_seconds(flights),
        not_flown=~flights["flown"],
    )
    is_ownship = flights["aircraft"] == 0
    return flights.assign(**{name: flights[of].where(is_ownship) for name, of in bare.items() if name != of})
