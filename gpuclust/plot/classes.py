"""A known class for each row, as a strip of colours with a legend."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuclust.inputs.frames import as_pandas, is_frame
from gpuclust.inputs.labels import has_names, read_labels
from gpuclust.inputs.table import Table
from gpuclust.jit.decorators import Array
from gpuclust.plot import canvas

_LEGEND_ROWS, _MOST_IN_LEGEND = 24, 40


class Classes(NamedTuple):
    codes: Array  # of each row, from 0. Rows in no class have -1, and so the last colour
    names: Array
    colours: list[str]
    title: str


def _matched_by_name(classes: Any, names: Any, name: str, unit: str) -> Any:
    """The entries of a pandas Series or DataFrame, in the order of these names."""
    if list(names) == list(classes.index):
        return classes
    entries = Counter(classes.index)
    for own in names:
        if entries[own] != 1:
            raise ValueError(
                f"{name} has {'more than one' if entries[own] else 'no'} entry for the {unit} "
                f"{own!r}. To match them by position, pass .to_numpy()"
            )
    return classes.loc[names]


def read_classes(
    labels: Any,
    n: int,
    name: str,
    noise: Any = None,
    unit: str = "row",
    beside: Sequence[Classes] = (),
) -> Classes:
    """It avoids the colours of those `beside` it. A pandas Series gives its name as the title."""
    partition, names = read_labels(labels, n, noise, name, unit, are_optional=True)
    taken = {colour for other in beside for colour in other.colours}
    colours, title = canvas.colours_of(names, taken), getattr(labels, "name", None)
    if len(set(colours)) < min(len(names), len(canvas.PALETTE)):  # as for doses of 0, 20 and 100
        colours = canvas.colours_of(names.astype(str), taken)
    return Classes(partition.cluster, names, [*colours, canvas.NOISE], str(title or ""))


def read_leaf_classes(
    classes: Any, n: int, names: list[Any] | None, cut: Classes | None
) -> Classes:
    """They are matched by name only if all `names` are text, as numbers may match by chance."""
    index: Any = getattr(classes, "index", None)
    if names and has_names(index) and all(isinstance(own, str) and own in index for own in names):
        classes = _matched_by_name(classes, names, "leaf_classes", "leaf")
    return read_classes(classes, n, "leaf_classes", beside=[] if cut is None else [cut])


def read_strips(
    classes: Any, table: Table, unit: str, noise: Any, beside: list[Classes]
) -> list[Classes]:
    """If both the classes and the table's rows have names, they are matched by name."""
    if classes is None:
        return []
    classes, name = as_pandas(classes) if is_frame(classes) else classes, f"{unit}_classes"
    if has_names(getattr(classes, "index", None)) and has_names(table.row_labels):
        classes = _matched_by_name(classes, table.row_labels, name, unit)
    strips: list[Classes] = []
    for own in (own for _, own in classes.items()) if is_frame(classes) else [classes]:
        strips.append(read_classes(own, table.shape[0], name, noise, unit, beside + strips))
    return strips


def draw_cells(ax: Any, x: Any, y: Any, values: Array, **style: Any) -> Any:
    """Cells with sharp edges, which an image would not have in every PDF viewer."""
    is_dense = (len(x) - 1) * (len(y) - 1) > canvas.MOST_VECTOR_MARKS
    return ax.pcolormesh(x, y, values, rasterized=is_dense, **style)


def draw_strip(
    ax: Any, classes: Classes, rows: Array, edges: Array, across: Any, is_sideways: bool
) -> None:
    """The colours of these rows, between these edges. Each run of one class is one cell."""
    from matplotlib.colors import to_rgba_array

    codes = classes.codes[rows]
    starts = np.flatnonzero(np.append(True, np.diff(codes)))
    colours, along = to_rgba_array(classes.colours)[codes[starts]], edges[np.append(starts, -1)]
    if is_sideways:
        draw_cells(ax, across, along, colours[:, None])
    else:
        draw_cells(ax, along, across, colours[None])


def explain_strips(ax: Any, strips: Sequence[Classes], is_after_labels: bool) -> None:
    """One legend for all the strips, right of the axes or of their labels on that side."""
    from matplotlib.patches import Patch
    from matplotlib.transforms import offset_copy

    entries: list[tuple[str, str]] = []  # a colour, or "none" for a heading, and its text
    for classes in strips:
        names = canvas.short_names(classes.names, range(1, len(classes.names) + 1))
        entries += [("none", classes.title)] if classes.title or entries else []
        entries += zip(classes.colours, names[:_MOST_IN_LEGEND], strict=False)
        if names[_MOST_IN_LEGEND:]:
            entries.append(("none", f"and {len(names) - _MOST_IN_LEGEND:,} more"))
        entries += [(canvas.NOISE, "none")] if classes.codes.min() < 0 else []
    inches = canvas.label_inches(ax.yaxis) if is_after_labels else 0
    legend = canvas.add_legend(
        ax,
        [Patch(facecolor=colour) for colour, _ in entries],
        [name for _, name in entries],
        bbox_transform=offset_copy(ax.transAxes, ax.figure, inches),
        ncols=-(-len(entries) // _LEGEND_ROWS),
        fontsize="small",
        handlelength=1,
        labelspacing=0.2,
    )
    for text, (colour, _) in zip(legend.get_texts(), entries, strict=True):
        text.set_weight("bold" if colour == "none" else "normal")
