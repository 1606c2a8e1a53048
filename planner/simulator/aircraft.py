"""One of JSBSim's aircraft, under the autopilot.

The field lies on the equator, with +x to the east, so the airport's frame is JSBSim's own.
"""

import math
from collections.abc import Callable
from typing import Any

import jsbsim
import numpy as np
from numpy.typing import NDArray

from planner.flight.cockpit import Command, Reading
from planner.flight.cockpit.cockpit import AIRBORNE_KM
from planner.flight.piloted.types import AircraftType
from planner.simulator.autopilot import AIRFRAMES, Autopilot, Controls, Senses
from planner.units import FOOT, FOOT_KM

CONTROL_HZ, STEPS = 20, 4
"""How often the autopilot acts in a second, and how many steps JSBSim takes each time."""
SETTLING_S = 20
"""These seconds are flown before the start, to trim the aircraft or to let it sink onto its wheels."""
TRIMMING_KM = 0.3
"""The aircraft is trimmed this far above its start, so that it cannot meet the ground meanwhile."""
IDLING = Controls(elevator=0, aileron=0, rudder=0, throttle=0.1, flaps=0, gear=1)
EAST_KM, NORTH_KM = 6378.137, 6335.439
"""The lengths of a radian of longitude and of latitude, at the equator."""
LEAST_HEIGHT_KM = 1e-6
SEA_LEVEL_PSF = 2116.2
"""The standard pressure, in pounds a square foot."""
MIL_SPEC = 3
"""JSBSim's number for the Dryden turbulence of MIL-F-8785C."""
SEVERITIES = {0.0: 1, 0.77: 3, 1.54: 4, 2.31: 6}
"""That standard's curves above 1,000 ft, by the gusts of light, moderate and severe turbulence."""
WHEELS = 3
"""They come first among the points at which an airframe can touch the ground."""

LEVERS = (
    "fcs/elevator-cmd-norm",
    "fcs/aileron-cmd-norm",
    "fcs/rudder-cmd-norm",
    "fcs/throttle-cmd-norm[{}]",
    "fcs/flap-cmd-norm",
    "gear/gear-cmd-norm",
)
"""The property that each of the `Controls` moves. There is a throttle for each engine."""
_CONTACT = "contact/unit[{}]/WOW"
_SENSES = (
    "velocities/vt-fps", "velocities/h-dot-fps", "position/h-agl-ft",
    "attitude/theta-rad", "attitude/phi-rad", "aero/beta-rad",
    "velocities/q-rad_sec", "velocities/p-rad_sec", "velocities/r-rad_sec",
)  # fmt: skip


class Aircraft:
    """It begins at `start`: at rest if that is on the ground, and otherwise in steady, level flight."""

    def __init__(
        self, kind: AircraftType, start: Reading, gust: float = 0.0, seed: int = 0, elevation_km: float = 0.0
    ) -> None:
        """`kind` should have the figures for the air at `elevation_km`."""
        self._fdm = fdm = _load(AIRFRAMES[kind.name].model)
        self._autopilot, self._start = Autopilot(kind, 1 / CONTROL_HZ), start
        self._senses = [self._getter(name) for name in _SENSES]
        self._winds = [self._getter(f"atmosphere/total-wind-{way}-fps") for way in ("east", "north")]
        # `gear/wow` is for wheels that are down. A belly, a tail or a wing tip meets the ground too.
        others = range(WHEELS, fdm.get_ground_reactions().get_num_gear_units())
        self._contacts = [self._getter(name) for name in ("gear/wow", *map(_CONTACT.format, others))]
        engines = range(fdm.get_propulsion().get_num_engines())
        self._levers = [
            (control, self._property(name).set_double_value)
            for control, pattern in enumerate(LEVERS)
            for name in {pattern.format(engine) for engine in engines}
        ]
        self._rolling = start.height == 0
        for engine in engines:
            fdm[f"fcs/advance-cmd-norm[{engine}]"] = 1
        _thin_the_air(fdm, elevation_km)
        self._settle(leaned=range(0) if AIRFRAMES[kind.name].turbocharged else engines)
        if gust:
            self._start_turbulence(gust, seed)
        self.wind = np.array([start.wind_x, start.wind_y])
        """With the turbulence, over the last second."""
        self._touched = self._rolling

    def fly(self, command: Command) -> Reading:
        """Hold `command` for a second."""
        east = north = 0.0
        self._touched = False
        for _ in range(CONTROL_HZ):
            self._step(self._controls(command))
            east, north = east + self._winds[0](), north + self._winds[1]()
            self._touched |= any(bears_weight() for bears_weight in self._contacts)
        self.wind = np.array([east, north]) * FOOT / CONTROL_HZ
        reading = self.reading()
        if not math.isfinite(sum(reading)):
            raise FloatingPointError("JSBSim's aircraft has no finite state any more")
        self._rolling &= reading.height <= AIRBORNE_KM
        return reading

    def reading(self) -> Reading:
        """The height is that of the lowest wheel, and 0 after a second in which any part touched down."""
        fdm, now = self._fdm, self._sense()
        clearance = max(fdm["position/h-agl-ft"] * FOOT_KM - self._legs_km, LEAST_HEIGHT_KM)
        return Reading(
            x=fdm["position/long-gc-rad"] * EAST_KM,
            y=fdm["position/lat-geod-rad"] * NORTH_KM,
            height=0.0 if self._touched else clearance,
            heading=90 - fdm["attitude/psi-deg"],
            speed=now.speed,
            bank=-math.degrees(now.bank),
            climb=now.climb,
            wind_x=self._start.wind_x,
            wind_y=self._start.wind_y,
        )

    def _controls(self, command: Command) -> Controls:
        if not self._rolling:
            return self._autopilot.fly(command, self._sense())
        fdm, along = self._fdm, math.cos(math.radians(self._start.heading))
        off_line = -along * 1000 * NORTH_KM * fdm["position/lat-geod-rad"]
        moving = fdm["velocities/vg-fps"] * FOOT > 3
        course = fdm["flight-path/psi-gt-rad"] if moving else fdm["attitude/psi-rad"]
        off_track = math.remainder(course - math.radians(90 - self._start.heading), math.tau)
        return self._autopilot.roll(command, self._sense(), off_line, off_track)

    def _sense(self) -> Senses:
        speed, climb, height, *angles = [get() for get in self._senses]
        return Senses(speed * FOOT, climb * FOOT, height * FOOT, *angles)

    def _step(self, controls: Controls) -> None:
        for control, move in self._levers:
            move(controls[control])
        for _ in range(STEPS):
            self._fdm.run()

    def _settle(self, leaned: range) -> None:
        fdm, start = self._fdm, self._start
        fdm["ic/h-agl-ft"] = 100
        fdm.run_ic()
        self._legs_km = (100 - min(fdm[f"gear/unit[{wheel}]/AGL-ft"] for wheel in range(WHEELS))) * FOOT_KM
        self._place(start.height + self._legs_km + (0 if self._rolling else TRIMMING_KM), 0, 0, np.zeros(2))
        fdm["propulsion/set-running"] = -1
        fdm["propulsion/magneto_cmd"], fdm["propulsion/starter_cmd"] = 3, 1  # for those that stall at rest
        for engine in leaned:  # or in thin air it would run too rich
            fdm[f"fcs/mixture-cmd-norm[{engine}]"] = min(fdm["atmosphere/P-psf"] / SEA_LEVEL_PSF, 1)
        for _ in range(SETTLING_S * CONTROL_HZ):
            self._step(IDLING if self._rolling else self._controls(Command(start.speed, 0, 0)))
        now = self._sense()
        height = fdm["position/h-agl-ft"] * FOOT_KM if self._rolling else start.height + self._legs_km
        self._place(height, now.pitch, now.bank, np.array([start.wind_x, start.wind_y]) / FOOT)

    def _place(self, height: float, pitch: float, bank: float, wind: NDArray) -> None:
        """Put the aircraft at its start, in a `wind` (2,) that is in feet a second."""
        fdm, start, heading = self._fdm, self._start, math.radians(self._start.heading)
        air = start.speed / FOOT * np.array([math.cos(heading), math.sin(heading)])
        ground = np.zeros(2) if self._rolling else air + wind
        for name, value in {
            "long-gc-rad": start.x / EAST_KM,
            "lat-geod-rad": start.y / NORTH_KM,
            "h-agl-ft": height / FOOT_KM,
            "psi-true-deg": 90 - start.heading,
            "theta-rad": pitch,
            "phi-rad": bank,
            "ve-fps": ground[0],
            "vn-fps": ground[1],
            "vd-fps": 0,
        }.items():
            fdm[f"ic/{name}"] = value
        fdm.run_ic()
        fdm["atmosphere/wind-east-fps"], fdm["atmosphere/wind-north-fps"] = wind

    def _start_turbulence(self, gust: float, seed: int) -> None:
        fdm = self._fdm
        fdm["atmosphere/randomseed"] = 1 + seed % (2**31 - 2)
        fdm["atmosphere/turb-type"] = MIL_SPEC
        # The standard's vertical gusts are a tenth of the wind at 20 ft, and by 1,000 ft so are the others.
        fdm["atmosphere/turbulence/milspec/windspeed_at_20ft_AGL-fps"] = 10 * gust / FOOT
        severity = np.interp(gust, list(SEVERITIES), list(SEVERITIES.values()))
        fdm["atmosphere/turbulence/milspec/severity"] = round(severity)

    def _getter(self, name: str) -> Callable[[], float]:
        return self._property(name).get_double_value

    def _property(self, name: str) -> Any:
        """A handle, which is much quicker to use than the name."""
        return self._fdm.get_property_manager().get_node(name)


def _thin_the_air(fdm: jsbsim.FGFDMExec, elevation_km: float) -> None:
    """Bring the standard air of a field at this elevation down to sea level.

    The field itself stays there, because JSBSim scales its turbulence by the height above the sea.
    """
    fdm["ic/h-sl-ft"] = elevation_km / FOOT_KM
    fdm.run_ic()
    pressure, temperature = fdm["atmosphere/P-psf"], fdm["atmosphere/T-R"]
    fdm["atmosphere/delta-T"] = temperature - fdm["atmosphere/T-sl-R"]
    fdm["atmosphere/P-sl-psf"] = pressure


def _load(model: str) -> jsbsim.FGFDMExec:
    jsbsim.FGJSBBase().debug_lvl = 0
    fdm = jsbsim.FGFDMExec(jsbsim.get_default_root_dir())
    # Flaps, gear and filters keep the length of step that they find as they are loaded.
    fdm.set_dt(1 / (CONTROL_HZ * STEPS))
    fdm.load_model(model)
    return fdm
