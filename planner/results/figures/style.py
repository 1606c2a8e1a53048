"""The look that all figures share. Colours are Okabe and Ito's, and never the only difference."""

import warnings
from collections.abc import Iterable, Mapping
from io import BytesIO
from itertools import cycle
from math import ceil
from textwrap import fill
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from planner.results.location import Place, save
from planner.results.units import ShownUnit, ShownUnits

Look = dict[str, Any]
"""Keywords of `plot`."""

BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, GREY = "#CC79A7", "#56B4E9", "#777777"
HALO: Look = {"size": "small", "path_effects": [withStroke(linewidth=2.5, foreground="white")]}
"""The look of words on a map."""
WIDTH = 9.0  # inches
_DPI = 130

# Green and purple come last, because with deuteranopia both look grey.
_COLOURS = (BLUE, VERMILION, "black", SKY, ORANGE, GREEN, PURPLE)
_MARKERS = "os^DvPX*"
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
DISTINCT_LOOKS = len(_COLOURS)


class Picture(Figure):
    """A figure that a notebook shows without pyplot."""

    def __init__(self, height: float, width: float = WIDTH) -> None:
        super().__init__(figsize=(width, height), layout="constrained")

    def _repr_png_(self) -> bytes:
        return rendered(self, "png")


def rendered(figure: Figure, kind: str) -> bytes:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the font draws a box, which says as much
        figure.savefig(file := BytesIO(), format=kind, dpi=_DPI)
    return file.getvalue()


def save_figure(figure: Figure, file: str | Place, kind: str = "png") -> None:
    save(file, rendered(figure, kind))


def panels(count: int, columns: int = 3, height: float = 2.6) -> tuple[Picture, list[Axes]]:
    """A figure with rows of tidy panels."""
    rows, columns = ceil(count / columns), min(count, columns)
    figure = Picture(rows * height + 0.5)
    return figure, [tidy(figure.add_subplot(rows, columns, number + 1)) for number in range(count)]


def tidy(axes: Axes) -> Axes:
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def mark(colour: str, marker: str, size: float) -> Look:
    """The look of one point, which must stand out from the lines under it."""
    return {"color": colour, "marker": marker, "markersize": size, "linestyle": "none", "mec": "white"}


def looks(names: Iterable[str]) -> dict[str, Look]:
    """A colour, a marker and a dash for each name."""
    return {
        name: {"color": colour, "marker": marker, "linestyle": dashes, "markersize": 4.5}
        for name, colour, marker, dashes in zip(names, cycle(_COLOURS), cycle(_MARKERS), cycle(_DASHES))
    }


def add_key(figure: Figure, entries: Mapping[str, Mapping[str, Any] | Artist]) -> None:
    """A legend under the figure, of artists or of lines with these keywords."""
    handles = [each if isinstance(each, Artist) else Line2D([], [], **each) for each in entries.values()]
    labels = [plain(label, 90) for label in entries]
    fitting = int(12.5 * figure.get_figwidth() // (min(max(map(len, labels)), 90) + 8))
    rows = ceil(len(labels) / max(fitting, 1))
    columns = ceil(len(labels) / rows)
    figure.set_figheight(figure.get_figheight() + 0.22 * (rows - 1))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False, handlelength=2.6)


def plain(text: str, width: int = 34) -> str:
    """Users' text, wrapped, and safe from being read as mathematics."""
    return fill(text, width, max_lines=3, placeholder="…").replace("$", r"\$")


def relabel(figure: Figure, units: ShownUnits) -> Figure:
    """Figures are drawn in the tables' km and m/s. This changes their ticks and labels, not their data."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        quantity, _, drawn_in = axis.get_label_text().rpartition(" ")
        shown_in = {
            "(km)": units.height if quantity.endswith("height") else units.distance,
            "(m/s)": units.climb if quantity == "climb" else units.speed,
        }
        if unit := shown_in.get(drawn_in):
            axis.set_label_text(f"{quantity} ({unit.name})")
            axis.set_major_locator(ticks := _RoundIn(unit))
            axis.set_major_formatter(ticks.label)
    return figure


class _RoundIn(MaxNLocator):
    """Puts ticks at the values that are round in another unit."""

    def __init__(self, unit: ShownUnit) -> None:
        super().__init__(6, steps=[1, 2, 5, 10])
        self._per = unit.per

    def label(self, value: float, _: object) -> str:
        return f"{round(value * self._per, 6) + 0:,g}"

    def tick_values(self, vmin: float, vmax: float) -> NDArray:  # type: ignore[override]
        return super().tick_values(vmin * self._per, vmax * self._per) / self._per  # type: ignore[operator, return-value]
