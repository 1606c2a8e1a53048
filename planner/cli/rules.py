"""The commands for those who write rules: try them on a trace, and copy ready-made ones."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from planner.cli.command import JSON, TERRAIN, ZONES, argument, command, switch
from planner.errors import InputError

if TYPE_CHECKING:
    from planner.files.trace import TimedSignals
    from planner.stl import RuleSet

TRACE_FORMATS = "CSV, Parquet or JSON Lines with a column for each signal, and optionally t in seconds"


@command("list and copy ready-made rules", argument("--out", "DIR", "the folder to copy them to", type=Path))
def cookbook(arguments: Namespace) -> None:
    """List the ready-made rules of real airports, and copy them to a folder, to fly or to edit."""
    from planner.files.atomic import check_writable, write_whole

    folder = files("planner") / "flight" / "cookbook"
    recipes = {each.name: each.read_bytes() for each in sorted(folder.iterdir(), key=str)}
    copies = {arguments.out / name: content for name, content in recipes.items()} if arguments.out else {}
    for path, content in copies.items():
        check_writable(path)
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path}: already exists, and may hold your edits; delete it or name another")
    for path, content in copies.items():
        write_whole(path, content)
    for name, content in recipes.items():
        if name.endswith(".stl"):
            print(f"{name:25}{content.decode().splitlines()[0].removeprefix('// ')}")
    print(f"\nThey are in {arguments.out}." if copies else "\nCopy them to a folder with --out DIR.")


@command(
    "score a trace by a file of rules",
    argument("rules", "RULES.stl", "a file of rules", type=Path),
    argument("trace", "TRACE", TRACE_FORMATS, type=Path),
    JSON,
    switch("--strict", "exit with status 1 if a rule is broken"),
    argument("--airport", "FILE.toml", "where the trace was flown (default: KBTP)", type=Path),
    ZONES,
    TERRAIN,
    argument("--kind", None, "default: as the heights show", choices=["arrival", "departure", "circuit"]),
    argument("--runway", "NAME", "R1, R2, or as it is painted (default: as the positions show)"),
    argument("--flight", "EPISODE-AIRCRAFT", "which one, where the trace holds several"),
)
def check(arguments: Namespace) -> int:
    """Score a trace by a file of STL rules, and show the moment and the predicate that decided each."""
    from planner.airports import read_airport, with_terrain
    from planner.files.text import read_text
    from planner.flight.traces import read_flight_trace
    from planner.flight.zone_files import read_zones

    flight = arguments.kind, arguments.runway, arguments.flight
    airport = with_terrain(read_airport(arguments.airport), arguments.terrain)
    zones, rules = read_zones([*airport.zone_files, *arguments.zones], airport), arguments.rules
    rule_set, trace = read_flight_trace(
        read_text(rules), str(rules), arguments.trace, airport, zones, *flight
    )
    report = _score(rule_set, trace)
    untested = [name for name, rule in report["rules"].items() if not rule["applied"]]
    for note in trace.notes + [f"{name} never applied, so it is kept without a test" for name in untested]:
        print(f"planner: {arguments.trace}: {note}", file=sys.stderr)
    print(_as_json(report) if arguments.json else _as_text(report))
    return int(arguments.strict and not all(rule["satisfied"] for rule in report["rules"].values()))


def _score(rule_set: RuleSet, trace: TimedSignals) -> dict[str, Any]:
    from planner.stl.findings import condition_of
    from planner.stl.program import NotANumberError

    times, period, rules = trace.signals["t"], trace.period or 1.0, {}
    for name, formula in rule_set.rules.items():
        try:
            verdict = formula.explain(trace.signals, period)
        except NotANumberError as error:
            raise InputError(f"{trace.where(error.sample)}: in rule {name!r}, {error}") from None
        rules[name] = {
            "robustness": verdict.robustness,
            "satisfied": verdict.satisfied,
            "sample": verdict.sample,
            "t": None if verdict.sample is None else float(times[verdict.sample]),
            "predicate": verdict.predicate,
            "applied": condition_of(formula).explain(trace.signals, period).satisfied,
        }
    return {"rules": rules, "samples": len(times), "period": trace.period}


def _as_json(report: dict[str, Any]) -> str:
    """JSON has no word for infinity, but 1e999 is a valid number that is read as one."""
    text = json.dumps(report)
    for sign in ("", "-"):
        text = text.replace(f'"robustness": {sign}Infinity', f'"robustness": {sign}1e999')
    return text


def _as_text(report: dict[str, Any]) -> str:
    rows = [("rule", "verdict", "robustness", "t", "decided by")]
    for name, rule in report["rules"].items():
        verdict = "kept" if rule["satisfied"] else "BROKEN"
        moment, cause = "-", f"no sample in the window of {rule['predicate']}"
        if rule["t"] is not None:
            moment, cause = f"{rule['t']:.15g}", rule["predicate"]
        rows.append((name, verdict, f"{rule['robustness']:.6g}", moment, cause))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
