"""Agents beside each other: their rates, differences and learning, and their scores beside pilots'."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from planner.data.flights import RecordedFlight
from planner.errors import InputError
from planner.results.comparison import compare, excludes_zero, figures_of, learning_curves
from planner.results.figures.style import Picture, add_key, looks, panels, plain, tidy
from planner.results.flown import StoredFlight, sample_flights
from planner.results.measures import RATES, pooled_by, title_of
from planner.results.pilots import MANOEUVRE_S, Pilots, manoeuvres, pilots_margins, recorded_flights
from planner.results.rules import rules_by_name
from planner.results.runs import Run, Sources, by_agent
from planner.results.summary import key_order, percent
from planner.results.units import MIXED, OF_THE_TABLES, ShownUnit, ShownUnits
from planner.units import FOOT_A_MINUTE, KNOT

_MOST_KEYS = 60  # of more, those that pass least are drawn
_RATES = {"success": "reached the goal (%)", "pass": "passed (%)"}

_PILOTS, _PILOTS_FILL = "recorded pilots", "0.8"
_CURVES = {
    "return": "mean return",
    "best_score": "best score\n(highest mean return so far)",
    "steps": "mean steps",
    "policy_loss": "policy loss (nats)",
    "value_loss": "value loss (nats)",
}
# No primitive of the two libraries lies on the edge of a bin.
_ACTIONS = {
    "airspeed (m/s)": np.arange(32.5, 150, 5) * KNOT,
    "bank (degrees, left is positive)": np.arange(-31.5, 32, 3),
    "climb (m/s)": np.arange(-1625, 1626, 250) * FOOT_A_MINUTE,
}
_MOST_RULES = 12


def plot_by_key(sources: Sources) -> Figure:
    """The last iteration's rates with 95% intervals, and its robustness: the median, and 5% to 95%."""
    agents = by_agent(sources)
    totals = {agent: pooled_by(runs, "key") for agent, runs in agents.items()}
    flies, passed = next(iter(agents.values()))[0].flies, pd.concat(totals.values())["pass_rate"]
    keys = sorted(passed.groupby(level=0).min().nsmallest(_MOST_KEYS).index, key=key_order)
    totals = {agent: rows[rows.index.isin(keys)] for agent, rows in totals.items()}
    figure, styles = Picture(1.4 + len(keys) * (0.16 + 0.075 * len(agents))), looks(agents)
    *rate_axes, robustness = map(tidy, figure.subplots(1, 3, sharey=True))
    for place, (agent, rows) in enumerate(totals.items()):
        y = np.array([keys.index(key) for key in rows.index]) + 0.8 * ((place + 0.5) / len(agents) - 0.5)
        styles[agent]["linestyle"] = "none"
        spans = [*(_rate_and_ends(rows, name) for name in _RATES), _robustness(agents[agent], rows.index)]
        for axes, (value, low, high) in zip(figure.axes, spans, strict=True):
            axes.hlines(y, low, high, color=styles[agent]["color"], linewidth=1.1)
            axes.plot(value, y, **styles[agent])
    for axes, label in zip(rate_axes, _RATES.values(), strict=True):
        axes.set_xlabel(f"{label}\nwith its 95% interval")
    for axes in figure.axes:
        axes.grid(False, axis="y")
        for row in range(0, len(keys), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="0.95", linewidth=0, zorder=0)
    robustness.xaxis.set_major_locator(MaxNLocator(4))
    robustness.axvline(0, color="black", linewidth=0.8)
    robustness.set_xlabel("least robustness (rules' units)\nmedian, and 5% to 95%")
    rate_axes[0].set_yticks(range(len(keys)), [plain(key, 24) for key in keys])
    rate_axes[0].set(ylim=(len(keys) - 0.5, -0.5), ylabel="goal key (start-goal)" if flies else "key")
    add_key(figure, styles)
    return figure


def plot_by_iteration(sources: Sources) -> Figure:
    """Each iteration's rates with 95% intervals, and its mean robustness."""
    agents = by_agent(sources)
    (figure, (*rate_axes, robustness)), styles = panels(3), looks(agents)
    for agent, runs in agents.items():
        rows = pooled_by(runs, "iteration")
        style = {**styles[agent], "markevery": max(len(rows) // 10, 1)}
        for axes, name in zip(rate_axes, _RATES, strict=True):
            rate, low, high = _rate_and_ends(rows, name)
            axes.plot(rows.index, rate, **style)
            edge = 0 if len(rows) > 1 else 4  # or a single iteration's band would have no width
            axes.fill_between(rows.index, low, high, color=style["color"], alpha=0.15, linewidth=edge)
        robustness.plot(rows.index, rows["stl_mean"].where(np.isfinite(rows["stl_mean"])), **style)
    for axes, label in zip(figure.axes, [*_RATES.values(), "mean robustness (rules' units)"], strict=True):
        axes.set(xlabel="iteration", ylabel=label)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    add_key(figure, styles)
    return figure


def _rate_and_ends(rows: pd.DataFrame, name: str) -> list[pd.Series]:
    """Give a rate and the two ends of its interval, in percent."""
    return [100 * rows[f"{name}_{part}"] for part in ("rate", "low", "high")]


def _robustness(runs: list[Run], keys: pd.Index) -> list[pd.Series]:
    """Give the median, the 5% point and the 95% point of each key's finite robustness."""
    flights = pd.concat(run.table("episodes", ["key", "stl_robustness"]) for run in runs)
    finite = flights[np.isfinite(flights["stl_robustness"])].groupby("key")["stl_robustness"]
    return [finite.quantile(share).reindex(keys) for share in (0.5, 0.05, 0.95)]


def plot_differences(
    sources: Sources, baseline: str | None = None, measures: Sequence[str] | None = None
) -> Figure:
    """The rows of `compare`, each measure on its own scale. A mark is hollow if its interval holds zero."""
    rows = compare(sources, baseline, measures).dropna(subset="difference")
    if rows.empty:
        raise InputError("differences need at least two agents with a measure in common")
    styles, by_measure = looks(rows["agent"].unique()), rows.groupby("measure", sort=False)
    figure = Picture(0.9 + len(by_measure) * (0.32 + 0.2 * len(styles)))
    column = figure.subplots(len(by_measure), squeeze=False)[:, 0]
    for axes, (measure, group) in zip(column, by_measure, strict=True):
        scale, unit = (100, " (points)") if measure in RATES else (1, "")
        sizes = scale * group[["difference", "low", "high"]].abs().to_numpy()
        reach = 1.08 * (sizes[np.isfinite(sizes)].max() or 1)
        for row in group.to_dict("records"):
            y, style, shown = -list(styles).index(row["agent"]), styles[row["agent"]], figures_of(row)
            ends = np.clip([scale * row["low"], scale * row["high"]], -reach, reach)
            axes.plot(ends, [y, y], color=style["color"], linewidth=1.4)
            axes.plot(scale * row["difference"], y, **style, mfc=None if excludes_zero(row) else "white")
            axes.text(1.03 * reach, y, f"{shown['difference']} ({shown['interval']})", va="center")
        axes.axvline(0, color="black", linewidth=0.8, zorder=0)
        axes.set(xlim=(-reach, reach), ylim=(0.4 - len(styles), 0.6), yticks=[])
        axes.set_ylabel(plain(title_of(str(measure)) + unit), rotation=0, ha="right", va="center")
        axes.xaxis.set_major_locator(MaxNLocator(6, symmetric=True))
        axes.tick_params(labelsize="small")
        axes.spines[["top", "left", "right"]].set_visible(False)
    figure.suptitle(plain(f"Differences from {rows['baseline'].iloc[0]}, with 95% intervals", 90))
    add_key(figure, {agent: style | {"linestyle": "-"} for agent, style in styles.items()})
    return figure


def plot_learning(sources: Sources, window: int = 5) -> Figure:
    """Draw the rolling means of `learning_curves`, each in a band of one standard deviation."""
    curves = learning_curves(sources, window)
    shown = [measure for measure in _CURVES if measure in set(curves["measure"])]
    (figure, axes_list), styles = panels(len(shown)), looks(curves["agent"].unique())
    for axes, measure in zip(axes_list, shown, strict=True):
        for agent, rows in curves[curves["measure"] == measure].groupby("agent"):
            style, x, mean, spread = styles[agent], rows["iteration"], rows["mean"], rows["std"].fillna(0)
            axes.plot(x, mean, markevery=max(len(rows) // 10, 1), **style)
            axes.fill_between(x, mean - spread, mean + spread, color=style["color"], alpha=0.15, lw=0)
        axes.set(xlabel="iteration", ylabel=_CURVES[measure])
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    add_key(figure, styles)
    return figure


def plot_scores(sources: Sources, pilots: Pilots = None, units: ShownUnits = OF_THE_TABLES) -> Figure:
    """The density of each rule's robustness where it applied, and of the return, in the last iteration.

    `pilots` is a data set, whose test split is scored by the first run's rules. Pilots have no return.
    An arrow names the curve with the largest share off the scale. On the left, those broke the rule.
    """
    agents = by_agent(sources)
    first = next(iter(agents.values()))[0]
    scores, shown_in = dict[str, dict[str, NDArray]](), dict[str, ShownUnit]()
    for agent, runs in agents.items():
        returns = np.concatenate([run.table("episodes", ["return"])["return"] for run in runs])
        scores.setdefault("return", {})[agent] = returns
        formulas = rules_by_name(runs[0])
        for rule, rows in pd.concat(map(_where_applied, runs)).groupby("rule", sort=False, observed=True):
            unit = shown_in.setdefault(rule, units.of_rule(formulas[rule]) if rule in formulas else MIXED)
            scores.setdefault(_score(rule, unit), {})[agent] = unit.per * rows["robustness"].to_numpy()
    recorded = {}
    if flights := recorded_flights(pilots, first):
        for rule, values in pilots_margins(flights, first).groupby("rule")["robustness"]:
            unit = shown_in.get(rule, MIXED)
            recorded[_score(rule, unit)] = unit.per * values.to_numpy()
    shown = list(scores)[: 1 + _MOST_RULES]
    (figure, axes_list), styles = panels(len(shown), height=2.3), looks(agents)
    for axes, score in zip(axes_list, shown, strict=True):
        _densities(axes, scores[score], recorded.get(score), styles)
        axes.set(xlabel=plain(score), ylabel="density")
        if score != "return":
            axes.axvline(0, color="black", linewidth=0.8)
    add_key(figure, {**styles, **({_PILOTS: Patch(color=_PILOTS_FILL)} if recorded else {})})
    return figure


def plot_actions(sources: Sources, pilots: Pilots = None, most: int = 500) -> Figure:
    """Histograms of the manoeuvres flown in `most` episodes of each run, beside those of `pilots`."""
    agents = by_agent(sources)
    recorded = recorded_flights(pilots, next(iter(agents.values()))[0])
    return draw_actions(agents, lambda run: sample_flights(run, most), recorded)


def draw_actions(
    agents: dict[str, list[Run]],
    sample_of: Callable[[Run], Sequence[StoredFlight]],
    flights: Sequence[RecordedFlight],
) -> Figure:
    """Draw the figure of `plot_actions`. `sample_of` gives a run's flights, and `flights` are recorded."""
    (figure, axes_list), styles = panels(len(_ACTIONS), columns=1, height=1.9), looks(agents)
    key = {}
    if flights:
        flown = np.concatenate([manoeuvres(flight.path, flight.wind) for flight in flights])
        for axes, values, edges in zip(axes_list, flown.T, _ACTIONS.values(), strict=True):
            key[_PILOTS] = axes.stairs(_shares(values, edges), edges, fill=True, color=_PILOTS_FILL)
    for place, (agent, runs) in enumerate(agents.items()):
        tracks = [flight.track for run in runs for flight in sample_of(run)]
        flown = np.concatenate([manoeuvres(track.path, track.wind) for track in tracks])
        for axes, values, edges in zip(axes_list, flown.T, _ACTIONS.values(), strict=True):
            step, shares = edges[1] - edges[0], _shares(values, edges)
            x, used = edges[:-1] + step * (0.1 + 0.8 * (place + 0.5) / len(agents)), shares > 0
            axes.vlines(x[used], 0, shares[used], color=styles[agent]["color"], linewidth=2)
            axes.plot(x[used], shares[used], **{**styles[agent], "linestyle": "none"})
    for axes, label in zip(axes_list, _ACTIONS, strict=True):
        axes.set(xlabel=label, ylim=(0, 1.12 * axes.dataLim.y1))
    figure.supylabel(f"share of {MANOEUVRE_S} s manoeuvres (%)", fontsize="medium")
    add_key(figure, {**{agent: {**style, "linestyle": "none"} for agent, style in styles.items()}, **key})
    return figure


def _where_applied(run: Run) -> pd.DataFrame:
    """Read the robustness of rules where they applied. Older releases did not record that, so all count."""
    if not run.has_table("rules"):
        return pd.DataFrame(columns=["rule", "robustness"])
    parts = run.batches("rules", ["rule", "robustness", "applied"])
    return pd.concat(part[part.pop("applied").ne(False)] for part in parts)


def _score(rule: str, unit: ShownUnit) -> str:
    return f"{rule}: robustness" + f" ({unit.name})" * bool(unit.name)


def _shares(values: NDArray, edges: NDArray) -> NDArray:
    """Give the percentage of values in each bin. The outer bins take whatever lies beyond them."""
    return 100 * np.histogram(values.clip(edges[0], edges[-1]), edges)[0] / max(len(values), 1)


def _densities(axes: Axes, scores: dict[str, NDArray], pilots: NDArray | None, styles: dict) -> None:
    """Draw each agent's density, and the pilots', smoothed with one kernel so that they can be compared.

    The scale leaves out outliers, and a title with an arrow says how many.
    """
    samples = [values[np.isfinite(values)] for values in (*scores.values(), pilots) if values is not None]
    filled = [values for values in samples if len(values)]
    if not filled:
        axes.text(0.5, 0.5, "no finite value", ha="center", transform=axes.transAxes)
        return
    ends = np.array([_bulk(values) for values in filled])
    room = 0.15 * (np.ptp(ends) or 1.0)
    # The scale takes in the narrowest margin that was kept, so that none seems to lie on the broken side.
    least = min(ends.min(), *(values[values >= 0].min(initial=np.inf) for values in filled))
    edges = np.linspace(least - room, ends.max() + room, 241)
    edges -= edges[0] % (edges[1] - edges[0])  # so that no bin spans zero
    edges[np.isclose(edges, 0, atol=1e-9 * room)] = 0
    x, step = (edges[:-1] + edges[1:]) / 2, edges[1] - edges[0]
    width = max(4 * step, min(map(_silverman_width, filled)))
    # Nothing is smoothed across zero, or a rule that was narrowly kept would look broken.
    kernel = np.exp(-0.5 * ((x[:, np.newaxis] - x) / width) ** 2) * (np.outer(x, x) > 0)
    for agent, values in zip([*scores, None], samples, strict=False):
        shares = np.histogram(values, edges)[0] / max(len(values), 1)
        density = kernel @ (shares / kernel.sum(axis=0)) / step
        if agent is None:
            axes.fill_between(x, density, color=_PILOTS_FILL, linewidth=0)
        else:
            axes.plot(x, density, markevery=[density.argmax()], linewidth=1.3, **styles[agent])
    named = [(plain(name, 24), v) for name, v in zip([*scores, _PILOTS], samples, strict=False) if len(v)]
    below, first = max((np.mean(values < edges[0]), name) for name, values in named)
    above, last = max((np.mean(values > edges[-1]), name) for name, values in named)
    axes.set_title(f"← {percent(below)} of {first}\n" if below else "", loc="left", size="small")
    axes.set_title(f"{percent(above)} of {last} →" if above else "", loc="right", size="small")
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(4))


def _silverman_width(values: NDArray) -> float:
    return 0.9 * min(values.std(), np.ptp(np.quantile(values, [0.25, 0.75])) / 1.34) * len(values) ** -0.2


def _bulk(values: NDArray) -> tuple[float, float]:
    """The range within Tukey's outer fences. A few far failures would squeeze all else into a spike."""
    least, first, third, most = np.quantile(values, [0.02, 0.25, 0.75, 0.98])
    reach = 3 * (third - first) or np.inf
    return max(least, first - reach), min(most, third + reach)
