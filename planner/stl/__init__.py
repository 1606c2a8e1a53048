"""Signal Temporal Logic: parse rules, and score traces by them. docs/stl.md gives the language."""

from planner.stl.formula import Formula, Verdict
from planner.stl.rules import RuleSet, parse, parse_rules

__all__ = ["Formula", "RuleSet", "Verdict", "parse", "parse_rules"]
