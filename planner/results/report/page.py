"""Put the report together. It is one page, which asks nothing of the network."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from importlib.resources import files
from itertools import chain
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from tqdm import tqdm

from planner import __version__
from planner.data.flights import RecordedFlight
from planner.errors import InputError
from planner.files.atomic import check_writable
from planner.results.comparison import compare, overview, setting_sentences
from planner.results.failures import Cause, CloseCall, read_failures, replay_command
from planner.results.figures.agents import (
    draw_actions,
    plot_by_iteration,
    plot_by_key,
    plot_learning,
    plot_scores,
)
from planner.results.figures.days import draw_traffic, plot_days
from planner.results.figures.episode import plot_flight
from planner.results.figures.style import DISTINCT_LOOKS, relabel, rendered, save_figure
from planner.results.location import Place, locate, save
from planner.results.pilots import Pilots, Sides, realism, recorded_flights, sides_of, surveys_of
from planner.results.plot import draw_flights, draw_pattern, plot_profiles
from planner.results.report import listings, tables
from planner.results.report.cases import Named, Selection, select
from planner.results.report.export import is_numeric, to_csv, to_latex
from planner.results.report.opening import closest_pass, opening
from planner.results.report.viewer import pack, viewer_data
from planner.results.rules import own_rules
from planner.results.runs import Run, Sources, as_list, by_agent, open_runs, shortfalls
from planner.results.units import UNITS, ShownUnits
from planner.results.verdicts import rule_rows

_PATTERNS_DRAWN, _FLIGHTS_DRAWN, _WORST_EXPORTED, _CAUSES_EXPORTED = 3, 150, 3, 8
_SCRIPTS = ("common", "tables", "charts", "map", "viewer")

_Drawing = tuple[str, str, Callable[[], Figure]]
"""A figure's name, its caption, and the function that draws it."""


@dataclass
class _Content:
    """What depends on the kind of folder. The flights and the viewer are the same for all."""

    title: str
    opening: list[str]
    selection: Selection
    main_tables: list[tables.ReportTable | None]
    more_tables: list[tables.ReportTable | None]
    figures: list[_Drawing]
    exported_flights: dict[str, tuple[Run, int, int]]
    """The flights that `--export` draws, by the names of their files."""
    notices: Sequence[str] = ()
    differing: Sequence[str] = ()
    """Sentences on how the agents' settings differ."""


def write_report(
    sources: Sources,
    out: str | Place,
    pilots: Pilots = None,
    baseline: str | None = None,
    export: str | Place | None = None,
    units: str = "aviation",
    episodes: Iterable[int] = (),
) -> list[str]:
    """Write the page, and return the sentences that open it.

    `pilots` is a data set, by default the runs' own. `baseline` is an agent, by default the best.
    The folder `export` gets each table as CSV and LaTeX, and each figure as PDF. `units` is `aviation` or
    `metric`. The page of a large run holds only some flights, and among them those of these `episodes`.
    """
    if units not in UNITS:
        raise InputError(f"there are no units {units!r}; choose {' or '.join(UNITS)}")
    out, folder = locate(out), locate(export) if export else None
    _check_places(out, folder)
    runs, episodes = open_runs(sources := as_list(sources)), list(episodes)
    searches = [run for run in runs if run.is_search]
    if searches and len(runs) > 1:
        remedy = "give it a report of its own, or use `planner compare`"
        raise InputError(f"{searches[0].path}: it holds only failures, so {remedy}")
    if len({run.flies for run in runs}) > 1:
        raise InputError("flights and your own task cannot be compared; give each a report of its own")
    rules, by_name = rule_rows(runs), {run.name: run for run in runs}
    least_margins = rules.dropna(subset="episode").itertuples()
    named = [(run, episode, None) for episode in episodes for run in runs]
    named += [(by_name[row.run], row.episode, row.aircraft) for row in least_margins]
    if searches:
        content = _of_failures(runs[0], named, UNITS[units])
    else:
        content = _of_runs(select(runs, named), rules, shortfalls(sources), pilots, baseline, UNITS[units])
    held = {case.row["episode"] for case in content.selection.cases}
    if absent := [episode for episode in episodes if episode not in held]:
        raise InputError(f"{runs[0].path}: no episode {absent[0]}, or too many are named for one page")
    return _write(content, rules, out, folder, UNITS[units])


def _of_runs(
    selection: Selection,
    rules: pd.DataFrame,
    notices: list[str],
    pilots: Pilots,
    baseline: str | None,
    units: ShownUnits,
) -> _Content:
    """Choose what to show of ordinary runs. The best agent is set beside the recorded pilots."""
    runs, agents = selection.runs, overview(selection.runs)
    against_best = compare(runs, agents["agent"][0])
    drawn = [run for run in runs if run.agent in set(agents["agent"][:DISTINCT_LOOKS])]
    if len(drawn) < len(runs):
        notices.append(f"The figures show the best {DISTINCT_LOOKS} of {len(agents)} agents.")
    if len(set(map(_what_a_pass_takes, runs))) > 1:
        terms = f"their rules or their {'airport' if runs[0].flies else 'task'}"
        notices.append(f"The agents differ in {terms}, so a pass is not the same for all.")
    recorded = _own_pilots(drawn, notices) if pilots is None else recorded_flights(pilots, drawn[0])
    leaders = [by_agent(drawn)[agent][0] for agent in agents["agent"][:_PATTERNS_DRAWN]]
    best, days = leaders[0], [run for run in runs if run.is_days]
    is_local = best.flies and best.airport == drawn[0].airport  # the recordings are of that airport
    sides = sides_of(best, recorded) if recorded and is_local else Sides([], [])
    surveys = surveys_of(best, recorded) if best.is_days and is_local else {}
    figures: list[_Drawing] = []
    if days:
        caption = "The gap between the flights begun and the pale line is the queue, with those never flown."
        figures.append(("days", caption, partial(plot_days, days[:DISTINCT_LOOKS])))
    if surveys:
        caption = f"How the traffic of {best.name} joins, how closely it follows, and where it is too near."
        figures.append(("traffic-ways", caption, partial(draw_traffic, surveys, best.airport)))
    figures += _figures(drawn, leaders, selection, recorded, units)
    if all(sides):
        caption = f"The flights of {best.name} beside the pilots'. Bands hold four flights in five."
        figures.append(("profiles", caption, partial(plot_profiles, sides, best.airport)))
    flown = [case for case in selection.cases if case.row["outcome"] != "error"][:_WORST_EXPORTED]
    worst = [(case.run, case.row["episode"], case.row["aircraft"]) for case in flown]
    return _Content(
        title=runs[0].agent if len(agents) == 1 else f"{len(agents)} agents",
        opening=opening(runs, agents, against_best, rules),
        selection=selection,
        main_tables=[
            tables.agents_table(agents, best.noun),
            tables.differences_table(against_best if baseline is None else compare(runs, baseline)),
            tables.traffic_table(agents),
            tables.days_table(days) if days else None,
            tables.recorded_traffic_table(surveys, best),
            tables.realism_table(realism(sides, best.airport), best.name, units) if best.flies else None,
        ],
        more_tables=[tables.keys_table(runs), tables.runs_table(runs), tables.settings_table(runs)],
        figures=figures,
        exported_flights={f"worst-{number}": flight for number, flight in enumerate(worst, start=1)},
        notices=notices,
        differing=setting_sentences(drawn),
    )


def _figures(
    runs: list[Run], leaders: list[Run], selection: Selection, pilots: list[RecordedFlight], units: ShownUnits
) -> Iterator[_Drawing]:
    """Yield the figures that compare the `runs`, and those of the flights of each of the `leaders`."""
    yield "by-key", "Success and robustness by goal key.", partial(plot_by_key, runs)
    if (longest := max(len(run.iterations) for run in runs)) > 1:
        caption = "Success and robustness by iteration. Bands are 95% intervals."
        yield "by-iteration", caption, partial(plot_by_iteration, runs)
        window = min(2 + longest // 10, 10)
        means = f"Means over the seeds and the last {window} iterations, in bands of one standard deviation."
        yield "learning", means, partial(plot_learning, runs, window)
    for number, run in enumerate(leaders, start=1):
        if not run.flies:
            yield f"signals-{number}", f"A sample of the episodes of {run.name}.", partial(draw_flights, run)
            continue
        caption = f"A sample of the flights of {run.name}, with both runway ends drawn as one."
        local = pilots if run.airport == runs[0].airport else []
        flights = selection.sample(run, _FLIGHTS_DRAWN)
        yield f"pattern-{number}", caption, partial(draw_pattern, run, flights, local, _FLIGHTS_DRAWN)
        if own_rules(run) or run.record.get("zones"):
            caption = f"Flights of {run.name} in the airport's frame, with the places that its rules name."
            yield f"places-{number}", caption, partial(draw_flights, run)
    caption = (
        "The density of the return, and of each rule's robustness where it applied. Left of the line, the "
        "rule is broken. An arrow names the curve with the largest share off the scale."
    )
    yield "scores", caption, partial(plot_scores, runs, pilots, units)
    if runs[0].flies:
        caption = "The manoeuvres flown, measured from the tracks."
        yield "actions", caption, partial(draw_actions, by_agent(runs), selection.sample, pilots)


def _of_failures(run: Run, named: Named, units: ShownUnits) -> _Content:
    """Choose what to show of a folder of `planner stress`."""
    found = read_failures(run.path)
    examples: list[Cause | CloseCall] = [*found.causes, *found.close_calls]
    selection = select([run], [*named, *((run, each.episode, each.aircraft) for each in examples)])
    crashed = {case.row["episode"] for case in selection.cases if case.row["outcome"] == "error"}
    flown = [(run, e.episode, e.aircraft) for e in found.causes or examples if e.episode not in crashed]
    notice = (
        f"The {run.noun} below are those that the search saved: failures, and the closest calls. They are no "
        f"sample, so take no rate from them. To fly one again: {replay_command(run.path, run.settings, 'N')}"
    )
    return _Content(
        title=f"failures of {run.name}",
        opening=found.verdict(),
        selection=selection,
        main_tables=[
            listings.causes_table(run, found, selection),
            listings.close_calls_table(found, selection, units),
        ],
        more_tables=[tables.settings_table([run])],
        figures=[("saved", f"The saved {run.noun}.", partial(draw_flights, run))],
        exported_flights={f"cause-{n}": flight for n, flight in enumerate(flown[:_CAUSES_EXPORTED], start=1)},
        notices=[notice],
    )


def _write(
    content: _Content, rules: pd.DataFrame, out: Place, folder: Place | None, units: ShownUnits
) -> list[str]:
    """Write the page to `out`, and its tables and figures to any `folder`. Return its opening sentences."""
    selection = content.selection
    runs, encounters = selection.runs, listings.encounters_of(selection)
    words = {
        "differing": content.differing,
        "verdict": content.opening + closest_pass(encounters, units),
        "notices": [*content.notices, *([] if selection.is_whole else [selection.partial_note()])],
    }
    case_tables = [
        listings.rules_table(rules, selection, units),
        listings.flights_table(selection, units),
        listings.encounters_table(encounters, selection, units),
    ]
    lists = {"main": content.main_tables, "cases": case_tables, "more": content.more_tables}
    shown = {place: [each for each in held if each and len(each.exact)] for place, held in lists.items()}
    images = []
    for name, caption, draw in tqdm(content.figures, "drawing", unit="figure", leave=False, disable=None):
        images.append((caption, rendered(figure := relabel(draw(), units), "png")))
        if folder:
            save_figure(figure, folder / f"{name}.pdf", "pdf")
    if folder:
        for table in chain(*shown.values()):
            save(folder / f"{table.name}.csv", _utf8(to_csv(table.exact)))
            save(folder / f"{table.name}.tex", _utf8(to_latex(table.shown)))
        for name, flight in content.exported_flights.items():
            save_figure(relabel(plot_flight(*flight), units), folder / f"{name}.pdf", "pdf")
    script = "\n".join((files(__package__) / f"scripts/{name}.js").read_text("utf-8") for name in _SCRIPTS)
    rule_files = (each for run in runs for each in (run.record["rules"] | own_rules(run)).items())
    loader = PackageLoader("planner.results", "report")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    templates.filters |= {"csv": to_csv, "latex": to_latex, "base64": _base64, "numeric": is_numeric}
    page = templates.get_template("page.html").render(
        version=__version__,
        title=content.title,
        words=words,
        flies=runs[0].flies,
        units=units,
        tables=shown,
        figures=images,
        rule_files=dict.fromkeys(rule_files),
        opening=selection.link_to(selection.cases[0]),
        data=pack(viewer_data(selection, units)),
        script=script,
        script_hash=sha256(script.encode()).digest(),  # by which the page allows this script and no other
    )
    save(out, _utf8(page))
    return list(chain(*words.values()))


def _what_a_pass_takes(run: Run) -> tuple:
    ground = run.airport if run.flies else (run.record["task"]["behaviour"], run.record["task"]["goal"])
    return ground, *own_rules(run).values(), run.settings.get("replace_rules")


def _check_places(out: Place, export: Place | None) -> None:
    if not out.name.lower().endswith((".html", ".htm")):  # so it cannot replace a run's own file either
        raise InputError(f"{out}: the report is a web page, so end its name in .html")
    for file in (out, export and export / "results.csv"):
        if isinstance(file, Path):
            check_writable(file)


def _own_pilots(runs: list[Run], notices: list[str]) -> list[RecordedFlight]:
    """Load the data set that a run at the first run's airport names. If that fails, add a notice."""
    named = (run.settings.get("data") for run in runs if run.flies and run.airport == runs[0].airport)
    try:
        return recorded_flights(next(filter(None, named), None), runs[0])
    except InputError as error:
        notices.append(f"Recorded pilots are not shown ({error}). Name their data set with --data.")
        return []


def _utf8(text: str) -> bytes:
    return text.encode(errors="replace")  # a folder's name need not be Unicode


def _base64(content: str | bytes) -> str:
    return b64encode(_utf8(content) if isinstance(content, str) else content).decode()
