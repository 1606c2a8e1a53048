"""The commands that plan flights or train models. Their flags are the fields of a dataclass of settings."""

import json
from argparse import Namespace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from planner.cli.command import JSON, argument, command, flags_of, given_settings, settings_from, switch
from planner.cli.ending import plot_run, records, show_ending
from planner.settings import LearnSettings, RiskSettings, RunSettings, StressSettings, TrainSettings
from planner.settings.run import TableSettings, WhereToRun
from planner.settings.train import ScoreSettings

PLOT = switch("--plot", "save a picture of the flights, RUN/flights.png")


def _on_ray(function: str, settings: RunSettings) -> Any:
    """Call the function of this name. Ray starts while it is imported, as each takes about a second."""
    from cluster import connect

    with connect(settings.address, early=True):
        return resolve_name(function)(settings)


@command("plan flights and write the results", flags_of(RunSettings), PLOT, JSON)
def run(arguments: Namespace) -> None:
    """Plan flights with tree search, and write each iteration's results as Parquet."""
    out = _on_ray("planner.run:run", settings_from(arguments, RunSettings))
    show_ending(out, arguments.plot, arguments.json)


@command("improve a model by self-play", flags_of(LearnSettings), PLOT, JSON)
def learn(arguments: Namespace) -> None:
    """Improve a model by self-play: play, train, hold an arena, test, and repeat."""
    out = _on_ray("planner.learn:learn", settings_from(arguments, LearnSettings))
    show_ending(out, arguments.plot, arguments.json)


@command("search for rare failures, and estimate their rate", flags_of(StressSettings), PLOT, JSON)
def stress(arguments: Namespace) -> None:
    """Search for the flights of a run that fail, save them, and estimate their share with a 95% interval."""
    settings = settings_from(arguments, StressSettings)
    out = _on_ray("planner.stress:stress", settings)
    from planner.results.failures import read_failures, replay_command

    failures = read_failures(out)
    if arguments.plot:
        plot_run(out)
    if arguments.json:
        print(json.dumps({"out": str(out), **failures.record()}))
    else:
        print(*failures.verdict(), *failures.listing(), sep="\n")
        print(f"Results are in {out}. To fly the first again: {replay_command(out, vars(settings))}")


@command(
    "measure the risk ratio of an avoidance logic",
    flags_of(RiskSettings),
    switch("--plot", "draw a few encounters, in DIR/encounters.png"),
    JSON,
)
def risk(arguments: Namespace) -> None:
    """Fly the same encounters with an avoidance logic and without it, and give its risk ratios."""
    study, plotted = _on_ray("planner.risk:risk", settings_from(arguments, RiskSettings)), ""
    if arguments.plot:
        from planner.results.figures.encounter import PLOT_FILE, plot_encounters
        from planner.results.figures.style import rendered
        from planner.results.location import save

        save(study.path / PLOT_FILE, rendered(plot_encounters(study), "png"))
        plotted = f", and the plot is {study.path / PLOT_FILE}"
    if arguments.json:
        print(json.dumps({"out": str(study.path), **study.record()}))
    else:
        print(*study.verdict(), f"Results are in {study.path}{plotted}", sep="\n")


@command(
    "run or learn over a grid of settings",
    argument("grid", "GRID.toml", "the settings to vary, and those to keep"),
    argument("--out", "DIR", "the folder for the trials", required=True),
    flags_of(WhereToRun),
    switch("--dry-run", "check the grid and list its trials"),
    JSON,
)
def sweep(arguments: Namespace) -> int:
    """Run or learn over a grid of settings and seeds. The same command goes on from where it stopped."""
    from planner.results import open_runs, overview
    from planner.results.report.tables import format_overview
    from planner.results.runs import trial_name
    from planner.sweep import Sweep
    from planner.sweep.grid import read_grid

    where = given_settings(arguments, WhereToRun)
    WhereToRun(**where)  # a wrong flag is refused before anything is written
    folder = Sweep(arguments.out)
    if arguments.dry_run:
        grid = read_grid(arguments.grid)
        names = [trial_name(name, seed) for name, agent in grid.items() for seed in agent.seeds]
        print(json.dumps({"trials": names}) if arguments.json else "\n".join(names))
        return 0
    names = folder.add_grid(arguments.grid)
    trials = folder.run(*names, **where)
    failed = trials[trials["agent"].isin(names) & (trials["state"] == "failed")]
    agents = overview(folder) if trials["iterations"].any() else None
    if arguments.json:
        totals = [] if agents is None else records(agents)
        print(json.dumps({"out": str(folder), "trials": trials.to_dict("records"), "agents": totals}))
    else:
        lines = [] if agents is None else [format_overview(agents, open_runs(folder)[0].noun)]
        lines += [f"Failed: {row.trial}: {row.error}" for row in failed.itertuples()]
        print(*lines, f"Results are in {folder}; `planner report` compares them.", sep="\n")
    return int(len(failed) > 0)


@command("compare the paper's methods with ours, in one table", flags_of(TableSettings), JSON)
def table(arguments: Namespace) -> None:
    """Train the paper's two models, fly them and ours on the same starts, and write the table of results.

    The same command goes on from where it stopped.
    """
    settings = settings_from(arguments, TableSettings)
    from planner.files.atomic import write_whole
    from planner.paper import table
    from planner.paper.experiment import fly_all
    from planner.results import to_csv

    flights = fly_all(settings)
    exact = {"figures": table.figures(flights), "gains": table.gains(flights)}
    page = table.markdown(**exact)
    write_whole(Path(settings.out, "table.md"), page)
    for name, rows in exact.items():
        write_whole(Path(settings.out, f"{name}.csv"), to_csv(rows))
    if arguments.json:
        print(json.dumps({"out": settings.out, **{name: records(rows) for name, rows in exact.items()}}))
    else:
        print(f"{page}\nThis is {Path(settings.out, 'table.md')}; `planner report` draws the flights.")


@command("clone a model from recorded pilots", flags_of(TrainSettings), JSON)
def train(arguments: Namespace) -> None:
    """Train a model on the pilots of a data set's train split."""
    settings = settings_from(arguments, TrainSettings)
    from planner.train import train

    model = train(settings)
    if arguments.json:
        print(json.dumps({"out": settings.out, "model": model.digest, **model.card}))
    elif model.design:
        windows, error = model.card["windows"], model.card["training_error_km"]
        print(f"Trained {settings.out} on {windows:,} windows, to an error of {error:.3f} km on those")
    else:
        cloned, found = model.card["flights_cloned"], model.card["flights_found"]
        print(f"Cloned the {cloned:,} of {found:,} flights that keep the rules into {settings.out}")


@command("measure how well a model predicts recorded paths", flags_of(ScoreSettings), JSON)
def score(arguments: Namespace) -> None:
    """Measure how well a model predicts the test split's paths, by TrajAir's published protocol."""
    settings = settings_from(arguments, ScoreSettings)
    from planner.prediction.score import SAMPLES, score

    result = score(settings)
    if arguments.json:
        print(json.dumps(result._asdict()))
    else:
        print(f"{f'Error in km, on {result.windows:,} windows':<36}{'ADE':>7}{'FDE':>7}")
        print(f"{f'The best of at most {SAMPLES} futures':<36}{result.ade:>7.3f}{result.fde:>7.3f}")
        print(f"{'The likeliest future':<36}{result.likeliest_ade:>7.3f}{result.likeliest_fde:>7.3f}")
