"""What the plots share: their axes, colours and orientations, and labels that stay text."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from importlib.util import find_spec
from itertools import cycle, islice
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gpuclust.jit.decorators import Array

INK = "#333333"
NOISE = "#BBBBBB"  # for rows in no cluster, and for missing values
# The first eight are Paul Tol's "muted" scheme, which colour-blind readers can tell apart.
PALETTE = (
    *("#332288", "#CC6677", "#117733", "#AA4499", "#44AA99", "#999933", "#882255", "#88CCEE"),
    *("#E69F00", "#0072B2", "#CC3311", "#77C043", "#8C5A2B", "#A98FE0", "#00535E", "#F29BC4"),
    *("#6A1FD0", "#DDCC77", "#E0188C", "#00B7D4"),
)
# Dollar signs and backslashes in users' labels are not read as mathematics.
AS_TEXT = {"parse_math": False, "usetex": False}
DASHED = 0, (4, 3)
DEFAULT_THRESHOLD = 0.7  # the share of a tree's height under which clusters are coloured
MOST_VECTOR_MARKS = 5000  # more points or cells are drawn as one image, even in a PDF

_POINTS_AN_INCH = 72
_LINE_SPACING = 1.15
_SMALLEST_FONT = 4.0
_LETTER_WIDTH = 0.65  # the width of a digit, as a share of the height of a line
_TEXT_SLACK = 1.1  # small text is this much longer at some resolutions than at others
_LONGEST_NAME = 60
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]")  # which SVG cannot hold


def colours_of(labels: Array, taken: Container[str] = ()) -> list[str]:
    """A whole number has the same colour in every plot. Other labels use `taken` colours last."""
    values = labels.tolist()
    if all(isinstance(label, Real) and float(label).is_integer() for label in values):
        return [PALETTE[(int(number) - 1) % len(PALETTE)] for number in values]
    return [*islice(cycle(sorted(PALETTE, key=taken.__contains__)), len(values))]


def short_names(names: Iterable[Any], numbers: Iterable[int]) -> list[str]:
    """Each on one line. A long one loses its middle, and gains its number if two become alike."""
    whole, end = [_CONTROL.sub(" ", str(name)) for name in names], _LONGEST_NAME // 2
    short = {t: t if len(t) <= _LONGEST_NAME else f"{t[:end]}...{t[-end:]}" for t in whole}
    uses = Counter(short.values())
    pairs = zip(map(short.__getitem__, whole), numbers, strict=True)
    return [text if uses[text] == 1 else f"{text} #{number}" for text, number in pairs]


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise ModuleNotFoundError(
            "plots need matplotlib: pip install matplotlib, or install gpuclust's plots extra",
            name="matplotlib",
        )


def axes_for(ax: Any, inches: tuple[float, float]) -> Any:
    """The user's axes, or those of a new figure of this size."""
    from matplotlib.axes import Axes

    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(figsize=inches, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    return ax


def draw_lines(ax: Any, lines: Array, **style: Any) -> Any:
    """Draw lines x points x 2 coordinates as one collection, and leave the limits alone."""
    from matplotlib.collections import LineCollection

    return ax.add_collection(LineCollection(list(lines), **style), autolim=False)


def add_legend(ax: Any, marks: Sequence[Any], texts: Sequence[str], **style: Any) -> Any:
    """A legend right of the axes. matplotlib would drop texts that start with _ if given them."""
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    legend = ax.legend(marks, ["?"] * len(marks), **place, **style)
    for label, text in zip(legend.get_texts(), texts, strict=True):
        label.set(text=text, **AS_TEXT)
    return legend


def label_inches(axis: Any) -> float:
    """How far the axis's longest label reaches from it."""
    boxes = [label.get_window_extent() for label in axis.get_ticklabels()]
    longest = max((box.height if axis.axis_name == "x" else box.width for box in boxes), default=0)
    return _TEXT_SLACK * longest / axis.figure.dpi


def keep_one_spine(ax: Any, side: str) -> None:
    for name, spine in ax.spines.items():
        spine.set_visible(name == side)


def fitting_font(axis: Any, share: float) -> float | None:
    """The font size that fits this share of the axis, or None if it is too small to read."""
    from matplotlib import rcParams
    from matplotlib.font_manager import FontProperties

    box, is_across = axis.axes.bbox, axis.axis_name == "x"
    pixels = box.width if is_across else box.height
    fitting = share * pixels / axis.axes.figure.dpi * _POINTS_AN_INCH / _LINE_SPACING
    size = rcParams["xtick.labelsize"] if is_across else rcParams["ytick.labelsize"]
    usual = FontProperties(size=size).get_size_in_points()
    return min(fitting, usual) if fitting >= min(_SMALLEST_FONT, usual) else None


def label_ticks(axis: Any, positions: Any, texts: Sequence[str], **style: Any) -> None:
    axis.set_tick_params(length=0)
    axis.set_ticks(positions, texts, **AS_TEXT, **style)


def label_places(axis: Any, order: Array, texts_of: Callable[[Array], list[str]]) -> None:
    """Write a label at each of 0, 1, 2, ..., turned if they are crowded, or none if too small."""
    if (font := fitting_font(axis, 1 / len(order))) is None:
        axis.set_ticks([])
        return
    texts = texts_of(order)
    is_crowded = (
        fitting_font(axis, 1 / len(order) / max(1, *map(len, texts)) / _LETTER_WIDTH) != font
    )
    is_turned = is_crowded and axis.axis_name == "x"
    label_ticks(axis, range(len(order)), texts, fontsize=font, rotation=90 * is_turned)


class Orientation(NamedTuple):
    """A way that a dendrogram can face. Its key in ORIENTATIONS is the side of the root."""

    leaf_side: str
    is_sideways: bool
    is_reversed: bool  # whether heights fall along their axis

    def leaf_axis(self, ax: Any) -> Any:
        return ax.yaxis if self.is_sideways else ax.xaxis

    def points(self, along: Any, up: Any) -> Array:
        """From positions along the leaves, and heights, to x and y in a new last axis."""
        return np.stack([up, along] if self.is_sideways else [along, up], axis=-1)

    def set_limits(self, ax: Any, along: Any, heights: Any) -> None:
        x, y = self.points(along, heights[::-1] if self.is_reversed else heights).T
        ax.set(xlim=x, ylim=y)


ORIENTATIONS = {
    "top": Orientation("bottom", False, False),
    "bottom": Orientation("top", False, True),
    "left": Orientation("right", True, True),
    "right": Orientation("left", True, False),
}
