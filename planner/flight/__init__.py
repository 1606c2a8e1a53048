"""The aircraft world: airport, primitives, goals, scenarios and pattern rules."""

from pathlib import Path

from planner.stale import drop_stale_compiled_code

drop_stale_compiled_code(Path(__file__).parent)
