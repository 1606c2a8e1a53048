"""Write one self-contained HTML page about runs or a sweep: verdict, tables, figures and worst flights."""

from __future__ import annotations

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="the folder of a run or of a sweep")
    parser.add_argument("--out", required=True, metavar="FILE.html", help="the page to write")
    parser.add_argument(
        "--data", metavar="DIR", help="pilots to compare with (default: the runs' own --data)"
    )
    parser.add_argument("--baseline", metavar="NAME", help="the agent to compare with (default: the best)")
    parser.add_argument(
        "--export", metavar="DIR", help="also save tables as CSV and LaTeX, and figures as PDF"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def execute(arguments: argparse.Namespace) -> int:
    import json

    from planner.results import write_report

    verdict = write_report(
        arguments.runs, arguments.out, arguments.data, arguments.baseline, arguments.export
    )
    if arguments.json:
        print(json.dumps({"out": arguments.out, "verdict": verdict}))
    else:
        print(*verdict, f"The report is {arguments.out}", sep="\n")
    return 0
