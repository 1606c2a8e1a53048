"""A small autopilot, which holds a command of airspeed, bank and climb by moving an airframe's controls."""

import math
from typing import NamedTuple

from planner.flight.cockpit import Command
from planner.flight.piloted.aircraft import within
from planner.flight.piloted.types import AircraftType
from planner.flight.primitives import GRAVITY

# The time constants in which errors are flown out, in seconds.
CLIMB_S, SPEED_S, TRIM_S, DAMPING_S = 1.5, 3.0, 4.0, 0.3
ROLL_RATE, PITCHING = math.radians(12), 1.5
"""How fast a new command is taken up: in radians a second, and in m/s²."""
FLAPS_S = 15.0
"""The seconds that the flaps take for their full travel."""
GEAR_DOWN_BELOW = 30.0
"""In metres. The gear takes 5 s to come down, so no descent that is gentle enough to land finds it up."""
SPARE_SPEED = 3.0
"""This far short of its speed, in m/s, the aircraft only holds its height."""
STEEPEST_PITCH = math.radians(15)
RUDDER, STEERING, CENTRING = 2.0, 4.0, 0.01
"""The rudder's gains for a radian of sideslip and of track, and the track wanted for a metre off the line."""


class Airframe(NamedTuple):
    """The aircraft of JSBSim's that stands for a built-in type, and the gains of its controls."""

    model: str
    """Its name among the aircraft that come with JSBSim."""
    elevator: float
    """The share of full travel for each radian of error in pitch."""
    aileron: float
    """The same for bank."""
    throttle: float
    """The share of full travel for each m/s² of acceleration that is wanted."""
    take_off_flaps: float = 0.0
    turbocharged: bool = False
    """Such an engine breathes as at sea level, so its mixture is not leaned."""


AIRFRAMES = {
    "c172": Airframe("c172p", elevator=4.0, aileron=2.5, throttle=0.45),
    "cub": Airframe("J3Cub", elevator=8.0, aileron=2.5, throttle=0.45),
    "twin": Airframe(
        "c310", elevator=8.0, aileron=3.0, throttle=0.3, take_off_flaps=1 / 3, turbocharged=True
    ),
}


class Senses(NamedTuple):
    """In m/s, metres and radians, positive upward and to the right, as JSBSim has them."""

    speed: float
    climb: float
    height: float
    pitch: float
    bank: float
    slip: float
    pitch_rate: float
    roll_rate: float
    yaw_rate: float


class Controls(NamedTuple):
    """Shares of full travel, with JSBSim's signs."""

    elevator: float
    aileron: float
    rudder: float
    throttle: float
    flaps: float
    gear: float


class Autopilot:
    """The elevator holds the climb and the throttle the speed. Short of speed, it gives up climb."""

    def __init__(self, kind: AircraftType, period: float) -> None:
        self._kind, self._airframe, self._period = kind, AIRFRAMES[kind.name], period
        self._bank = self._climb = self._flaps = 0.0
        self._pitch_trim, self._elevator_trim, self._aileron_trim, self._throttle_trim = 0.0, 0.0, 0.0, 0.6

    def fly(self, command: Command, now: Senses) -> Controls:
        bank = -math.radians(command.bank)
        self._bank += within(bank - self._bank, -ROLL_RATE * self._period, ROLL_RATE * self._period)
        climb = command.climb
        if climb > 0 or command.speed > self._kind.touchdown:  # near the ground, sinking is no remedy
            spare = now.speed - min(command.speed, self._kind.climb_speed) + SPARE_SPEED
            climb = min(climb, spare * self._kind.climb_rate / 2)
        self._climb += within(climb - self._climb, -PITCHING * self._period, PITCHING * self._period)
        turn = GRAVITY * math.sin(now.bank) / max(now.speed, self._kind.stall)
        rudder = -RUDDER * (now.slip - (now.yaw_rate - turn))
        elevator, aileron = self._elevator(now, turn), self._aileron(now)
        return Controls(elevator, aileron, rudder, self._throttle(command, now), *self._drag(command, now))

    def roll(self, command: Command, now: Senses, off_line: float, off_track: float) -> Controls:
        """On the runway, at `off_line` metres and `off_track` radians to the right of its centreline."""
        rudder = STEERING * (off_track + CENTRING * off_line + now.yaw_rate)
        self._throttle_trim, self._flaps = 1.0, self._airframe.take_off_flaps
        if command.climb > 0:
            return self.fly(command._replace(bank=0.0), now)._replace(rudder=rudder, gear=1.0)
        self._pitch_trim = now.pitch
        return Controls(0.0, self._aileron(now), rudder, 1.0, self._flaps, 1.0)

    def _elevator(self, now: Senses, turn: float) -> float:
        speed = max(now.speed, self._kind.stall)
        too_flat = (self._climb - now.climb) / speed
        trim = self._pitch_trim + too_flat * self._period / TRIM_S
        self._pitch_trim = within(trim, -STEEPEST_PITCH, STEEPEST_PITCH)
        pitch = within(self._pitch_trim + self._climb / speed + too_flat, -STEEPEST_PITCH, STEEPEST_PITCH)
        rate = now.pitch_rate - turn * math.tan(now.bank)
        wanted = -self._gearing(now) * self._airframe.elevator * (pitch - now.pitch - DAMPING_S * rate)
        self._elevator_trim = within(self._elevator_trim + wanted * self._period / CLIMB_S, -1.0, 1.0)
        return self._elevator_trim + wanted

    def _aileron(self, now: Senses) -> float:
        error = self._bank - now.bank - DAMPING_S / 2 * now.roll_rate
        wanted = self._gearing(now) * self._airframe.aileron * error
        self._aileron_trim = within(self._aileron_trim + wanted * self._period / TRIM_S, -0.5, 0.5)
        return self._aileron_trim + wanted

    def _throttle(self, command: Command, now: Senses) -> float:
        speeding = self._airframe.throttle * (command.speed - now.speed) / SPEED_S
        climbing = self._airframe.throttle * GRAVITY * self._climb / max(now.speed, self._kind.stall)
        trim = self._throttle_trim + speeding * self._period / (2 * TRIM_S)
        self._throttle_trim = within(trim, -climbing, 1 - climbing)
        return within(self._throttle_trim + speeding + climbing, 0.0, 1.0)

    def _drag(self, command: Command, now: Senses) -> tuple[float, float]:
        """Flaps and gear: out on the way down at an approach's speed, and in to climb or to cruise."""
        slowness = within(4 * (1.3 - command.speed / self._kind.approach), 0.0, 1.0)
        wanted = min(slowness, self._airframe.take_off_flaps) if command.climb > 1 else slowness
        self._flaps += within(wanted - self._flaps, -self._period / FLAPS_S, self._period / FLAPS_S)
        return self._flaps, float(now.height < GEAR_DOWN_BELOW or (slowness > 0.5 and command.climb < 1))

    def _gearing(self, now: Senses) -> float:
        """The controls bite with the square of the speed."""
        return min((self._kind.approach / max(now.speed, self._kind.stall)) ** 2, 1.0)
