"""Fast trigonometry by Taylor series. The C library's would take most of the time of simulating a flight.

The results are right to 1e-8, which is finer than a state's float32 can hold.
"""

import math

import numpy as np

from models.compiled import inlined

WIDEST_SLOPE = 0.375
"""The largest tangent (20.6 degrees) for which the arctangent's series is accurate enough."""
_COS_30 = math.sqrt(3) / 2
_COS = tuple((-1) ** n / math.factorial(2 * n) for n in range(8))
_SIN = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(8))
_ARCTAN = tuple((-1) ** n / (2 * n + 1) for n in range(8))


@inlined
def cos_sin(degrees: float) -> tuple[float, float]:
    turns = float(degrees) / 360
    half = math.pi * (turns - np.rint(turns))  # half the angle, as the series converges faster for that
    cos, sin = _series(_COS, half * half), half * _series(_SIN, half * half)
    return cos * cos - sin * sin, 2 * sin * cos


@inlined
def narrow_angle(across: float, along: float) -> float:
    """`atan2` in radians, but no wider than the angle of WIDEST_SLOPE."""
    slope = across / along if abs(across) < WIDEST_SLOPE * along else math.copysign(WIDEST_SLOPE, across)
    return slope * _series(_ARCTAN, slope * slope)


@inlined
def direction(across: float, along: float) -> float:
    """`atan2` in degrees."""
    small, large, degrees = min(abs(across), abs(along)), max(abs(across), abs(along)), 0.0
    if small > WIDEST_SLOPE * large:  # too wide for the series, so measure it from the line at 30 degrees
        small, large, degrees = small * _COS_30 - large / 2, large * _COS_30 + small / 2, 30.0
    if large:
        degrees += math.degrees(narrow_angle(small, large))
    degrees = 90 - degrees if abs(across) > abs(along) else degrees
    return math.copysign(180 - degrees if math.copysign(1, along) < 0 else degrees, across)


@inlined
def _series(terms: tuple[float, ...], x: float) -> float:
    """A polynomial of eight terms, summed in pairs (Estrin's scheme) so that few operations must wait."""
    low = terms[0] + terms[1] * x + (terms[2] + terms[3] * x) * (x * x)
    high = terms[4] + terms[5] * x + (terms[6] + terms[7] * x) * (x * x)
    return low + high * ((x * x) * (x * x))
