"""What `run` and `learn` show when they end."""

from __future__ import annotations

import argparse
import json
from typing import Any


def add_ending_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--plot", action="store_true", help="save a picture of the flights, RUN/flights.png")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def show_ending(run: Any, arguments: argparse.Namespace) -> None:
    """Print the last iteration's results."""
    from planner.results.reader import finished_iteration, read_table
    from planner.results.summary import format_summary

    iteration = finished_iteration(run, None)
    summary, totals = read_table(run, "summary"), read_table(run, "iterations").iloc[0]
    if arguments.plot:
        from planner.results.plot import plot_flights

        plot_flights(run, run / "flights.png")
    if arguments.json:
        rows = json.loads(summary.to_json(orient="records"))  # which writes infinities as null
        print(
            json.dumps(
                {"out": str(run), "iteration": iteration, **json.loads(totals.to_json()), "summary": rows}
            )
        )
        return
    print(format_summary(summary))
    print(
        f"Iteration {iteration}: {totals.episodes:,} episodes from {totals.distinct_starts:,} distinct "
        f"starts in {totals.seconds:.1f} s, {totals.simulations_per_second:,.0f} simulations a second."
    )
    if totals.skipped:
        print(f"Not flown: {totals.skipped:,}; the table `skipped` says why.")
    print(f"Results are in {run}" + (f", and the plot is {run / 'flights.png'}" if arguments.plot else ""))
