"""Figures of days of traffic: queues and delays by demand, and simulated traffic beside recorded."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from planner.data.survey import NEAR, TrafficSurvey
from planner.flight.airport import Airport
from planner.flight.entries import CIRCUIT, ENTRIES
from planner.results.figures.style import GREY, Look, add_key, looks, panels
from planner.results.flown import sample
from planner.results.measures import by_hour, day_flights
from planner.results.pilots import FOLLOWING_S, Pilots, losses, surveys_of
from planner.results.runs import Source, Sources, as_run, open_runs
from planner.units import HOUR_S

_SEPARATION = "separation (1 is just well clear)"
_WIDEST = 4.0  # the largest separation that is drawn
_MOST_DOTS = 2000
_WANTED: Look = {"color": GREY, "alpha": 0.3, "linewidth": 5}
_TRACKS_DRAWN = 60


def plot_days(sources: Sources) -> Figure:
    """Runs of `--scenarios day`. Runs at several rates show where the field saturates.

    Figures by the hour are drawn only where a day has several hours, or the hours differ in their demand.
    """
    runs = open_runs(sources)
    hourly, styles = [by_hour(run) for run in runs], looks(run.name for run in runs)
    has_hours = (pd.concat(hourly)[["hour", "demand"]].nunique() > 1).any()
    figure, axes = panels(6 if has_hours else 3, height=2.9)
    for run, hours in zip(runs, hourly, strict=True):
        _draw_flights(axes[:3], day_flights(run), styles[run.name])
        if has_hours:
            _draw_hours(axes[3:], hours, styles[run.name])
    add_key(figure, styles | {"had none waited": _WANTED})
    return figure


def _draw_flights(axes: list[Axes], flights: pd.DataFrame, look: Look) -> None:
    (begun, delays, approaches), days = axes, flights["episode"].nunique()
    line: dict[str, Any] = look | {"marker": ""}
    for times, style in (flights["due_t"], _WANTED), (flights["due_t"] + flights["waited_s"], line):
        ordered = np.sort(times.dropna())
        begun.step(ordered, np.arange(1, len(ordered) + 1) / days, where="post", **style)
    shown = flights.iloc[sample(len(flights), _MOST_DOTS)]
    delays.plot(shown["due_t"], shown["delay_s"], **_dots(look))
    if len(separations := flights["separation"].dropna()):
        approaches.ecdf(np.minimum(separations, 2 * _WIDEST), **line)
    begun.set(xlabel="time (s)", ylabel="flights begun in a day", ylim=(0, None))
    delays.set(xlabel="time when due (s)", ylabel="each flight's delay (s)")
    approaches.axvline(1, color="black", linewidth=0.8)
    approaches.set(xlabel=f"least {_SEPARATION}", ylabel="share of flights", xlim=(0, _WIDEST))
    for each in begun, delays:
        each.xaxis.set_major_locator(MaxNLocator(4))


def _draw_hours(axes: list[Axes], hours: pd.DataFrame, look: Look) -> None:
    (movements, delays, go_arounds), means = axes, hours.groupby("hour").mean()
    edges = HOUR_S * np.arange(len(means) + 1)
    movements.stairs(means["wanted"], edges, baseline=None, **_WANTED)
    movements.stairs(means["movements"], edges, baseline=None, color=look["color"], ls=look["linestyle"])
    delays.plot(hours["demand"], hours["delay_s"], **_dots(look))
    go_arounds.plot(hours["demand"], hours["go_arounds"], **_dots(look))
    movements.set(xlabel="time (s)", ylabel="movements an hour", ylim=(0, 1.1 * movements.dataLim.y1))
    delays.set(xlabel="flights due in an hour", ylabel="their mean delay (s)")
    go_arounds.set(xlabel="flights due in an hour", ylabel="their go-arounds")
    for axis in (movements.xaxis, delays.xaxis, go_arounds.xaxis, go_arounds.yaxis):
        axis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))


def _dots(look: Look) -> Look:
    return look | {"linestyle": "none", "alpha": 0.7}


def plot_traffic(run: Source, pilots: Pilots = None) -> Figure:
    """A run of `--scenarios day`, beside the test split of the data set `pilots` if one is given."""
    run = as_run(run)
    return draw_traffic(surveys_of(run, pilots), run.airport)


def draw_traffic(surveys: Mapping[str, TrafficSurvey], airport: Airport) -> Figure:
    figure, (entries, gaps, passes, places) = panels(4, columns=2, height=3.2)
    styles, names, any_lost = looks(surveys), [CIRCUIT, *ENTRIES], False
    for number, (side, traffic) in enumerate(surveys.items()):
        line: Look = styles[side] | {"marker": ""}
        approaches, (found, hours) = traffic.approaches, traffic.passes()
        shares = [*((approaches["entry"] == name).mean() for name in names), approaches["went_around"].mean()]
        rows = np.arange(len(shares)) + 0.4 * number
        entries.barh(rows, shares, 0.38, color=line["color"], hatch="//" * number)
        if len(following := traffic.gaps()[traffic.gaps() < FOLLOWING_S]):
            gaps.ecdf(following, **line)
        if found:
            separations = np.sort([each.separation for each in found])
            passes.step(separations, np.arange(1, len(found) + 1) / hours, where="post", **line)
            passes.set_yscale("log")
        lost = losses(traffic, airport)
        any_lost |= not lost.empty
        places.plot(lost["u"], lost["v"], zorder=3, **_dots(styles[side]))
    for one, _, runway in surveys["simulated"].pairs[:_TRACKS_DRAWN]:
        places.plot(*airport.end(runway).frame(*one.path[:, :2].T), color="0.8", linewidth=0.4)
    places.plot([0, airport.runway_km], [0, 0], color="black", linewidth=3, solid_capstyle="butt")

    labels = [name.replace("_", " ") for name in (*names, "went_around")]
    entries.set_yticks(np.arange(len(labels)) + 0.2 * (len(surveys) - 1), labels)
    entries.set(xlabel="share of approaches", yinverted=True)
    gaps.set(xlabel="gap behind the last approach (s)", ylabel="share of those that follow")
    gaps.set_xlim(0, FOLLOWING_S)
    passes.axvline(1, color="black", linewidth=0.8)
    passes.set(xlabel=_SEPARATION, xlim=(0, NEAR))
    passes.set_ylabel("passes closer than this, for each\nhour that two aircraft share the air")
    title = "where well clear was lost" if any_lost else "tracks, with no loss of well clear"
    places.set(xlabel="along the runway (km)", ylabel="toward the pattern (km)", title=title)
    places.set_aspect("equal", "datalim")
    add_key(figure, styles)
    return figure
