"""Score a trace by a file of STL rules, and show the moment and the predicate that decided each."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from planner.errors import InputError

if TYPE_CHECKING:
    from planner.files.table import Table
    from planner.stl import Formula, RuleSet

_JITTER = 1e-3  # of the period: room for stamps that were rounded or stored in 32 bits


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rules", type=Path, metavar="RULES.stl", help="a file of rules")
    parser.add_argument(
        "trace",
        type=Path,
        metavar="TRACE",
        help="CSV or Parquet with a column for each signal, and optionally t in evenly spaced seconds",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--strict", action="store_true", help="exit with status 1 if a rule is broken")


def execute(arguments: argparse.Namespace) -> int:
    from planner import stl
    from planner.files.text import read_text

    rule_set = stl.parse_rules(read_text(arguments.rules), str(arguments.rules))
    table = _read_trace(arguments.trace, rule_set)
    report = _score(rule_set, table)
    if "t" not in table and any(map(_has_interval, rule_set.rules.values())):
        print(f"planner: {arguments.trace} has no column t, so samples count as 1 s apart", file=sys.stderr)
    print(_as_json(report) if arguments.json else _as_text(report))
    return int(arguments.strict and not all(rule["satisfied"] for rule in report["rules"].values()))


def _read_trace(path: Path, rule_set: RuleSet) -> Table:
    from planner.files.table import read_table

    signals = list(rule_set.first_uses)
    try:
        table = read_table(path, required=signals, optional=[] if "t" in signals else ["t"])
    except InputError as error:
        # The slip is as likely to be in the rules as in the header, so point at both.
        for signal, place in rule_set.first_uses.items():
            if f"no column {signal!r}" in str(error):
                raise InputError(f"{place}: {signal!r} is not in the trace ({error})") from None
        raise
    if not len(table):
        raise InputError(f"{path}: there are no samples below the header")
    return _in_order(table, signals) if "t" in table else table


def _in_order(table: Table, signals: list[str]) -> Table:
    """Sorted by `t`, with a repeated row only once."""
    import numpy as np

    times = table.numbers("t")
    if (np.diff(times) > 0).all():
        return table
    _, firsts, moments = np.unique(times, return_index=True, return_inverse=True)
    for name in signals:
        values = table.numbers(name)
        for row in np.flatnonzero(values != values[firsts][moments]):
            cause = f"t is {times[row]:.15g} again, with another {name}; a file holds one trace"
            raise InputError(f"{table.where(int(row))}: {cause}")
    return table.take(firsts.tolist())


def _score(rule_set: RuleSet, table: Table) -> dict[str, Any]:
    from planner.stl.program import NotANumberError

    times = table.numbers("t").tolist() if "t" in table else [float(row) for row in range(len(table))]
    period = _period(times, table)
    signals = {"t": times} | {name: table.numbers(name) for name in rule_set.first_uses}
    rules = {}
    for name, formula in rule_set.rules.items():
        try:
            verdict = formula.explain(signals, period)
        except NotANumberError as error:
            raise InputError(f"{table.where(error.sample)}: in rule {name!r}, {error}") from None
        rules[name] = {
            "robustness": verdict.robustness,
            "satisfied": verdict.robustness >= 0,
            "sample": verdict.sample,
            "t": None if verdict.sample is None else times[verdict.sample],
            "predicate": verdict.predicate,
        }
    return {"rules": rules, "samples": len(table), "period": period}


def _period(times: list[float], table: Table) -> float:
    """Seconds between the stamps, which must be even."""
    from fractions import Fraction

    if len(times) == 1:
        return 1.0
    first_step = times[1] - times[0]
    for row in range(1, len(times)):
        step = times[row] - times[row - 1]
        if abs(step - first_step) <= _JITTER * first_step:
            continue
        fault = f"{table.where(row)}: t goes from {times[row - 1]:.15g} to {times[row]:.15g}"
        raise InputError(
            f"{fault}, but its first step is {first_step:.6g} s; uneven stamps must be resampled"
        )
    # The simplest period that fits: at 0.10000002 s, a window of 1 s would lose its last sample.
    steps = len(times) - 1
    mean = (Fraction(times[-1]) - Fraction(times[0])) / steps
    simpler = (mean.limit_denominator(10**digits) for digits in range(16))
    return float(next((each for each in simpler if abs(each - mean) * steps <= _JITTER * mean), mean))


def _has_interval(formula: Formula) -> bool:
    return formula.interval is not None or any(map(_has_interval, formula.operands))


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
