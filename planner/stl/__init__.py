"""Signal Temporal Logic: parse rules, and score traces by them. docs/stl.md gives the language.

Parsing: `syntax` makes a parse tree of the text, `builder` makes a `Formula` of that with the words of a
`vocabulary`, and `rules` tells which statements are rules. `core` defines the operators and the tree.

Whole traces: `program` compiles a formula for the stack `machine`. `findings` adds whether a rule applied.
`shortfall` sums up all of a trace's misses, which gives an optimiser more to go by than the worst one.

Growing traces: `terms` is a normal form, from which `wiring` builds a `circuit` that `netlist` runs. It
follows the future with an `automaton`, which `deadlines` keeps small, or else by `lagging` behind the trace.
A `monitor` reads the robustness from the circuit, and the planner's `guide` reads what is owed next.

Proofs from bounds on the signals: `reach` shows that a rule cannot be kept, `idle` that it cannot be broken.
"""

from typing import TYPE_CHECKING, Any

from planner.stl.core import Verdict
from planner.stl.formula import Formula
from planner.stl.rules import RuleSet, parse, parse_rules

if TYPE_CHECKING:
    from planner.stl.monitor import Monitor

__all__ = ["Formula", "Monitor", "RuleSet", "Verdict", "parse", "parse_rules"]


def __getattr__(name: str) -> Any:
    if name == "Monitor":  # only on demand, because it loads numba
        from planner.stl.monitor import Monitor

        return Monitor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
