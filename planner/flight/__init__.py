"""The aircraft world: airport, primitives, goals, scenarios and pattern rules."""
