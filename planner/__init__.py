"""Tree search that flies light aircraft as pilots do, and keeps rules in Signal Temporal Logic."""

__version__ = "0.1.0"
