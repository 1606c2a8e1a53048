"""Runs that are flown on JSBSim's aircraft. docs/simulators.md explains them."""

from importlib.metadata import PackageNotFoundError, version

from planner.errors import InputError
from planner.flight.piloted.types import TypeChoice
from planner.simulator.autopilot import AIRFRAMES


def simulator_for(types: TypeChoice) -> str:
    """The simulator's name and version. It is refused unless it is installed and has these types."""
    if len(types.names) > len(AIRFRAMES):
        known = ", ".join(AIRFRAMES)
        raise InputError(f"--simulator jsbsim has no aircraft for a type from a file; it flies {known}")
    try:
        return f"jsbsim {version('jsbsim')}"
    except PackageNotFoundError:
        raise InputError("--simulator jsbsim needs the extra `sim`: pip install '.[sim]'") from None
