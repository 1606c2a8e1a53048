"""A task whose tables also say how near each flight came to each way of failing.

A rule's robustness is the least of many margins. One that is always small, or in smaller units, hides the
others until they fail. So each predicate is also measured alone, with the others counting only as true or
false.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from planner.stl.core import LOGICAL, Op
from planner.stl.formula import Formula
from planner.stress.sampling import Trials
from planner.task.seams import Tables, Task, Trace

MARGINS, GOAL = "margins", "goal"
OF = ": "
"""A lead is one way to fail. In its name, this stands between the rule and the part that is measured."""
TO_SPARE = f"{OF}time to spare"
FLIGHT = ["episode", "aircraft"]
_SCHEMA = pa.schema(
    {
        **dict.fromkeys(FLIGHT, pa.int64()),
        **dict.fromkeys(("lead", "rule", "cause"), pa.string()),
        **dict.fromkeys(("margin", "step"), pa.float64()),
    }
)
_LEAST_BREACH = float(np.finfo(np.float32).tiny)
_MISSES = {
    "ground": "met the ground without landing",
    "left": "left the ring",
    "error": "ended in an error",
    "reached": "reached it by a path that is not flyable",
}

MOST_PREDICATES = 32
"""A rule with more predicates is not taken apart, because the cost grows with their square."""
_CERTAIN = 1e30
"""The robustness that stands for true. A margin above its square root came from such a stand-in."""


@dataclass(frozen=True)
class WithMargins:
    """Adds the table `margins`. A flight has a negative one exactly if the other tables say it failed."""

    task: Task
    deadlines: Mapping[str, float]
    """The `deadline` of each rule that has one."""

    def __getattr__(self, name: str) -> Any:
        return getattr(super().__getattribute__("task"), name)

    def tables(self, scenarios: pd.DataFrame, records: Sequence[Any], model: str) -> Tables:
        tables = self.task.tables(scenarios, records, model)
        if "episodes" not in tables:
            return tables | {MARGINS: _SCHEMA.empty_table()}
        if "skipped" in tables:
            unflown = pd.MultiIndex.from_frame(tables["skipped"].select(FLIGHT).to_pandas())
            records = list(compress(records, ~pd.MultiIndex.from_frame(scenarios[FLIGHT]).isin(unflown)))
        to_goal = [self.task.goal_margins(each) for each in records]
        traces = [self.task.trace(each) for each in records]
        dt = traces[0].dt if traces else 1.0
        return tables | {MARGINS: _margins(tables, to_goal, predicate_margins(traces), self.deadlines, dt)}

    def failed(self, scenarios: pd.DataFrame, model: str) -> Tables:
        tables = self.task.failed(scenarios, model)
        return tables | {MARGINS: _margins(tables, [{}] * len(scenarios), predicate_margins([]), {})}


def deadline(rule: Formula) -> float:
    """The second by which a rule wants something to have happened, or 0.

    Such a rule's robustness tells how well that was done, and nothing of how late. The time to spare does.
    """
    start, end = rule.interval or (0, np.inf)
    if rule.op in (Op.EVENTUALLY, Op.UNTIL) and start < end < np.inf:
        return end
    return max(map(deadline, rule.operands), default=0) if rule.op in (Op.AND, Op.OR) else 0


def trials_of(margins: pd.DataFrame, shares: pd.Series) -> Trials:
    """An episode's margin is the least of its flights'. `shares` are by episode, as `Scenarios` gives them.

    Flights under different rules, as arrivals and departures are, break a rule that they share in unlike
    ways. So each kind has leads of its own.
    """
    failed = margins[margins["margin"] < 0].drop_duplicates(FLIGHT)["episode"].value_counts()
    rules = margins[margins["rule"] != GOAL].drop_duplicates([*FLIGHT, "rule"]).sort_values("rule")
    kinds = (OF + rules.set_index(FLIGHT)["rule"]).groupby(FLIGHT).sum().rename("kind")
    margins = margins.assign(lead=margins["lead"] + margins.join(kinds, on=FLIGHT)["kind"].fillna(""))
    least = margins.sort_values("margin", kind="stable").drop_duplicates(["episode", "lead"])
    columns = (least.pivot(index="episode", columns="lead", values=name) for name in ("margin", "step"))
    return Trials(shares.mul(failed, fill_value=0), *(column.reindex(shares.index) for column in columns))


def _margins(
    tables: Tables,
    to_goal: list[dict[str, float]],
    predicates: pd.DataFrame,
    deadlines: Mapping[str, float],
    dt: float = 1.0,
) -> pa.Table:
    """The table `margins`, with a row for each flight and lead. A `step` counts samples of `dt` seconds."""
    flights = tables["episodes"].select([*FLIGHT, "goal", "success", "outcome", "seconds"]).to_pandas()
    rows = [
        (flight.episode, flight.aircraft, f"{GOAL}{OF}{cause}", GOAL, cause, margin, flight.seconds / dt - 1)
        for flight, margins in zip(flights.itertuples(), to_goal, strict=True)
        for cause, margin in _consistent_with_outcome(flight, margins).items()
    ]
    frames = [pd.DataFrame(rows, columns=_SCHEMA.names)]
    if len(tables.get("rules", ())):
        rules = _of_rules(tables, dt)
        spare = (rules["rule"].map(deadlines) - dt * rules["step"]).where(lambda seconds: seconds >= 0)
        timed = rules.assign(lead=rules["rule"] + TO_SPARE, margin=spare.mask(rules["margin"] < 0, -1.0))
        # A predicate's margin is only a lead. The cause of a failure is what decided the whole rule.
        parts = predicates.join(flights[FLIGHT], on="flight").merge(rules[[*FLIGHT, "rule", "cause"]])
        parts = parts.assign(lead=parts["rule"] + OF + parts["predicate"], step=parts["sample"] - 1)
        frames += [rules, timed[rules["rule"].isin(deadlines)], parts]
    margins = pa.concat_tables(pa.Table.from_pandas(frame, _SCHEMA) for frame in frames)
    return margins.replace_schema_metadata()


def _of_rules(tables: Tables, dt: float) -> pd.DataFrame:
    names = [name for name in FLIGHT if name in tables["trajectories"].column_names]
    begun = tables["trajectories"].group_by(names).aggregate([("t", "min")]).to_pandas()
    rules = tables["rules"].to_pandas().merge(begun, "left", names)
    return rules.assign(
        lead=rules["rule"],
        cause=rules["predicate"].fillna("").str.split().str.join(" "),
        # A rule that is broken may have a robustness of exactly 0.
        margin=rules["robustness"].where(rules["satisfied"], np.fmin(rules["robustness"], -_LEAST_BREACH)),
        step=((rules["t"] - rules["t_min"]) / dt - 1).round().fillna(0),
    )


def _consistent_with_outcome(flight: Any, margins: dict[str, float]) -> dict[str, float]:
    """The margins only explain a flight's success, and never overrule it."""
    margins = {cause: float(margin) for cause, margin in margins.items() if np.isfinite(margin)}
    if flight.success or (pd.isna(flight.goal) and flight.outcome != "error"):
        return {cause: max(margin, 0.0) for cause, margin in margins.items()}
    if min(margins.values(), default=0) < 0:
        return margins
    return margins | {_MISSES.get(flight.outcome, f"missed it ({flight.outcome})"): -1.0}


def predicate_margins(traces: Sequence[Trace]) -> pd.DataFrame:
    """A row for each `predicate` that could decide a `rule` of a `flight`, which is a place in `traces`."""
    flights, formulas = defaultdict[tuple[str, int], list[int]](list), {}
    for flight, trace in enumerate(traces):
        for name, rule in trace.rules.items():
            flights[name, id(rule)].append(flight)  # a formula's hash would walk all of it
            formulas[id(rule)] = rule
    rows = [
        (among[at], name, *measured)
        for (name, identity), among in flights.items()
        for at, *measured in _each_alone(formulas[identity], [traces[flight] for flight in among])
    ]
    return pd.DataFrame(rows, columns=["flight", "rule", "predicate", "margin", "sample"])


def _each_alone(rule: Formula, traces: list[Trace]) -> Iterator[tuple[int, str, float, int]]:
    """The trace's place, a predicate's text, its margin, and the sample that gave that."""
    texts = dict.fromkeys(_predicates(rule))
    if not 1 < len(texts) <= MOST_PREDICATES:
        return
    signals = {name: np.concatenate([trace.signals[name] for trace in traces]) for name in rule.signals}
    lengths = np.array([len(trace.signals[min(rule.signals)]) for trace in traces])
    spans = np.column_stack([lengths.cumsum() - lengths, lengths.cumsum()])

    def alone(node: Formula, text: str) -> Formula:
        """Rewrite `node` so that each timeless part without the predicate is only true or false."""
        if node.is_timeless and text not in _predicates(node):
            if (name := f"#{id(node)}") not in signals:
                signals[name] = np.where(node.holds(signals), _CERTAIN, -_CERTAIN)
            return Formula(Op.SIGNAL, signal=name)
        if node.op in LOGICAL:
            return replace(node, operands=tuple(alone(operand, text) for operand in node.operands))
        return node

    for text in texts:
        for at, verdict in enumerate(alone(rule, text).explain_each(signals, spans, traces[0].dt)):
            if abs(verdict.robustness) < _CERTAIN**0.5 and verdict.predicate == text:
                yield at, " ".join(text.split()), verdict.robustness, verdict.sample or 0


def _predicates(node: Formula) -> list[str]:
    return [each.text for each in node.predicates() if each.signals]
