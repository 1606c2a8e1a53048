"""The commands that read the folders of finished runs."""

import json
from argparse import Namespace
from pathlib import Path

from planner.cli.command import JSON, argument, command
from planner.errors import InputError
from planner.settings.fields import CLASS


@command(
    "fly a stored episode or a saved failure again",
    argument("run", "RUN", "a folder of run, stress or risk"),
    argument("--episode", "N", "its number (default: 0)", type=int, default=0),
    argument("--iteration", "N", "its iteration (default: the last)", type=int),
    argument("--task", CLASS, "as the run had it; a folder never loads code"),
    argument("--network", CLASS, "as the run had it; a folder never loads code"),
    argument("--ownship", CLASS, "as the run had it; a folder never loads code"),
    argument("--model", "FILE", "where it is now, if it has moved"),
    argument("--data", "DIR", "where it is now, if it has moved"),
    argument("--scenarios", "FILE", "where it is now, if it has moved"),
    argument("--plot", "FILE.png", "draw it; an encounter with and without the logic"),
    JSON,
)
def replay(arguments: Namespace) -> int:
    """Fly a stored episode again, such as a failure from `planner stress`, and check that it is the same."""
    from planner.refly import Moved, replay
    from planner.results.location import locate
    from planner.results.measures import is_risk_study
    from planner.results.risk import SIDES

    folder, episode = locate(arguments.run), arguments.episode
    moved = Moved(*(getattr(arguments, name) for name in Moved._fields))
    is_encounter = is_risk_study(folder)
    runs = {side: folder / side for side in SIDES} if is_encounter else {"": folder}
    replays = {side: replay(run, episode, arguments.iteration, moved) for side, run in runs.items()}
    if arguments.plot:
        from planner.results import plot_encounters, plot_flight
        from planner.results.figures.style import save_figure

        if is_encounter:
            save_figure(plot_encounters(folder, episode), arguments.plot)
        else:
            save_figure(plot_flight(folder, episode, None, arguments.iteration), arguments.plot)

    same = not any(again.difference for again in replays.values())
    if arguments.json:
        flights = {side or "flights": again.flights() for side, again in replays.items()}
        print(json.dumps({"episode": episode, "same": same, **flights}))
        return int(not same)
    for side, again in replays.items():
        for flight in (listed := again.flights()):
            print(f"Aircraft {flight['aircraft']}: " * (len(listed) > 1) + flight["why"])
        which = f"Episode {episode}" + f", {side} the logic," * is_encounter
        print(f"{which} {again.difference or 'was flown exactly as it is stored'}.")
    return int(not same)


@command(
    "say how two runs differ, with paired intervals",
    argument("a", "A", "a folder of run, risk or stress, or of a sweep's agent"),
    argument("b", "B", "another of the same kind. Each difference is B less A"),
    argument("--out", "FILE.png", "also draw the intervals, as PNG, PDF or SVG"),
    JSON,
)
def compare(arguments: Namespace) -> None:
    """Say what differs between two runs: first their settings, then their results, with 95% intervals."""
    kind = Path(arguments.out or "").suffix[1:].lower()
    if arguments.out and kind not in ("png", "pdf", "svg"):
        raise InputError(f"{arguments.out}: --out must end in .png, .pdf or .svg")
    from planner import results
    from planner.results.comparison import as_agent, setting_sentences
    from planner.results.runs import place_of, shortfalls

    runs = as_agent(arguments.a, "A") + as_agent(arguments.b, "B")
    a, b = (str(place_of(folder)) for folder in (arguments.a, arguments.b))
    if arguments.json:
        rows, differing = results.compare(runs).set_index("measure"), results.differing_settings(runs)
        measures = rows[["a", "b", "difference", "low", "high"]].astype(float).to_dict("index")
        report = {
            "a": a,
            "b": b,
            "settings": {name: {"a": row["A"], "b": row["B"]} for name, row in differing.items()},
            "notes": setting_sentences(runs) + shortfalls(runs),
            "paired": bool(rows["paired"].all()),
            "episodes": int(rows["scenarios"].min()),
            "measures": json.loads(json.dumps(measures), parse_constant=lambda _: None),  # JSON has no inf
        }
        text = json.dumps(report)
    else:
        text = "\n".join([f"A is {a}, and B is {b}.", *shortfalls(runs), results.format_comparison(runs)])
    if arguments.out:
        from planner.results.figures.style import rendered
        from planner.results.location import save

        save(arguments.out, rendered(results.plot_differences(runs), kind))
    print(text)


@command(
    "write one HTML page about runs or a sweep",
    argument("runs", "RUN", "the folder of a run, of a sweep, or of several runs", nargs="+"),
    argument("--out", "FILE.html", "the page to write", required=True),
    argument("--data", "DIR", "pilots to compare with (default: the runs' own --data)"),
    argument("--baseline", "NAME", "the agent to compare with (default: the best)"),
    argument("--export", "DIR", "also save tables as CSV and LaTeX, and figures as PDF"),
    argument(
        "--units", None, "feet and knots, or m and m/s", choices=("aviation", "metric"), default="aviation"
    ),
    argument("--episode", "N", "always include these episodes", type=int, nargs="+", default=()),
    JSON,
)
def report(arguments: Namespace) -> None:
    """Write one self-contained HTML page about runs or a sweep: verdict, rules, every flight, and figures."""
    from planner.results import write_report

    options = arguments.data, arguments.baseline, arguments.export, arguments.units, arguments.episode
    verdict = write_report(arguments.runs, arguments.out, *options)
    if arguments.json:
        print(json.dumps({"out": arguments.out, "verdict": verdict}))
    else:
        print(*verdict, f"The report is {arguments.out}", sep="\n")


@command(
    "write planned flights in latitude and longitude",
    argument("run", "RUN", "a run's folder"),
    argument("--out", "FILE", "a .geojson, .kml, .daa, .parquet or .csv", type=Path, required=True),
    argument("--iteration", "N", "default: the last", type=int),
    argument("--episode", "N", "only these episodes", type=int, nargs="+"),
)
def export(arguments: Namespace) -> None:
    """Write a run's flights as GeoJSON, KML, DAIDALUS's text, or a table for the `traffic` library."""
    from planner.export import export_run

    count = export_run(arguments.run, arguments.out, arguments.iteration, arguments.episode)
    print(f"{arguments.out}: {count:,} flights")
