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

# ruff: noqa: F401
from typing import TYPE_CHECKING

from planner.on_demand import on_demand

if TYPE_CHECKING:
    from planner.stl.core import Verdict
    from planner.stl.formula import Formula
    from planner.stl.monitor import Monitor
    from planner.stl.rules import RuleSet, parse, parse_rules

# So parsing a rule does not wait for numba.
__all__, __getattr__, __dir__ = on_demand(__name__, __file__)
