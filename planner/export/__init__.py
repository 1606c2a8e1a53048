"""Write a run's flights in latitude and longitude, for maps and other tools."""

from planner.export.flights import export_run

__all__ = ["export_run"]
