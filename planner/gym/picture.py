"""A map of one episode, as the frame of a video."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from numpy.typing import NDArray

from planner.flight import state as s
from planner.flight.airport import RING_KM, Airport
from planner.gym.aircraft import GymAircraft
from planner.units import FOOT_KM

PIXELS, DPI = 512, 128


def draw(airport: Airport, learner: GymAircraft, path: NDArray) -> NDArray[np.uint8]:
    """Draw the learner, its `path` (T, 3) so far and its traffic. Returns RGB (PIXELS, PIXELS, 3)."""
    figure, reach = Figure((PIXELS / DPI, PIXELS / DPI), DPI), 1.05 * RING_KM
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-reach, reach), ylim=(-reach, reach))
    axes.set_axis_off()
    axes.add_patch(Circle((0, 0), RING_KM, fill=False, color="lightgrey"))
    axes.plot([0, airport.runway_km], [0, 0], color="black", linewidth=3, solid_capstyle="butt")
    axes.plot(path[:, 0], path[:, 1], color="tab:blue", linewidth=1)
    for each in learner.company:
        x, y, height, heading = each.state[[s.X, s.Y, s.HEIGHT, s.HEADING]].tolist()
        colour = "tab:blue" if each is learner else "tab:orange"
        axes.plot(x, y, marker=(3, 0, heading - 90), color=colour)
        axes.annotate(f"{height / FOOT_KM:,.0f} ft", (x, y), (5, 5), textcoords="offset points", size=7)
    figure.text(0.02, 0.96, f"To {learner.start.goal}, {len(path) - 1} s", size=8)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()
