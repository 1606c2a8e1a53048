"""What a light aircraft can fly. The dynamics keep to it, but strong gusts on top of them may not."""

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled

SLOWEST, FASTEST = 15.0, 75.0
"""The limits of the ground speed, in m/s."""
SHARPEST_TURN = 12.0
"""The fastest change of track, in degrees a second."""
STEEPEST = 6.2
"""The fastest climb or descent, in m/s."""
CRAWLING = 5.0
"""The ground speed in m/s below which a track means nothing."""
_LEAST_COSINE = np.cos(np.radians(SHARPEST_TURN))


@compiled
def is_flyable(path: NDArray) -> bool:
    """Whether a `path` (T, 3), in km at 1 Hz, keeps to these limits once it has left the ground."""
    last_x = last_y = last_speed = highest = 0.0
    for at in range(1, len(path)):
        x = 1000 * (np.float64(path[at, 0]) - np.float64(path[at - 1, 0]))
        y = 1000 * (np.float64(path[at, 1]) - np.float64(path[at - 1, 1]))
        speed = np.sqrt(x * x + y * y)
        highest = max(highest, path[at, 2])
        swerves = last_speed > CRAWLING and x * last_x + y * last_y < _LEAST_COSINE * speed * last_speed
        plunges = 1000 * abs(np.float64(path[at, 2]) - np.float64(path[at - 1, 2])) > STEEPEST
        if not speed <= FASTEST or swerves or plunges or (highest > 0 and speed < SLOWEST):
            return False
        last_x, last_y, last_speed = x, y, speed
    return True
