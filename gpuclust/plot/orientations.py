"""The four ways that a dendrogram can face, by where its root is."""

from typing import Any, NamedTuple


class Orientation(NamedTuple):
    leaf_side: str
    is_sideways: bool
    is_reversed: bool  # whether heights fall along their axis

    def leaf_axis(self, ax: Any) -> Any:
        return ax.yaxis if self.is_sideways else ax.xaxis


ORIENTATIONS = {
    "top": Orientation("bottom", False, False),
    "bottom": Orientation("top", False, True),
    "left": Orientation("right", True, True),
    "right": Orientation("left", True, False),
}
