"""Write, read, compare and draw runs' Parquet tables, without torch or Ray. See docs/analysis.md.

Writing: `writer` claims a run through `stores`, and `iteration` publishes the files that `parts` encodes.
Reading: `reader` opens a table, `runs` a run or a sweep, and `flown` its flights. `layout` names the files.
Judging: `summary` and `measures` give rates with `intervals`, and `comparison` sets agents side by side.
Showing: `plot` and `figures` draw with matplotlib, and `report` makes the web page.
"""

# ruff: noqa: F401
from typing import TYPE_CHECKING

from planner.on_demand import on_demand

if TYPE_CHECKING:
    from planner.results.comparison import (
        compare,
        differing_settings,
        format_comparison,
        learning_curves,
        overview,
    )
    from planner.results.figures.agents import (
        plot_actions,
        plot_by_iteration,
        plot_by_key,
        plot_differences,
        plot_learning,
        plot_scores,
    )
    from planner.results.figures.days import plot_days, plot_traffic
    from planner.results.figures.encounter import plot_encounters
    from planner.results.figures.episode import animate, plot_flight
    from planner.results.figures.tree import plot_tree
    from planner.results.flown import closest_approaches
    from planner.results.measures import by_hour
    from planner.results.pilots import traffic_figures
    from planner.results.plot import plot_pattern
    from planner.results.report.export import to_csv, to_latex
    from planner.results.report.page import write_report
    from planner.results.risk import Study, read_study
    from planner.results.rules import margins
    from planner.results.runs import Run, list_trials, open_runs, read
    from planner.results.verdicts import rule_rows, worst_flights

# So reading a table waits for neither matplotlib nor numba.
__all__, __getattr__, __dir__ = on_demand(__name__, __file__)
