"""The table of linkage methods."""

from typing import Any, NamedTuple

from gpuclust.formulas import methods
from gpuclust.inputs.names import look_up


class Method(NamedTuple):
    names: str  # ours first, then other libraries'
    code: int  # of its formula
    on_squares: bool = False  # defined by centres, and so meant for Euclidean distances
    is_reducible: bool = True

    @property
    def name(self) -> str:
        return self.names.split()[0]


METHODS = (
    Method("single nearest", methods.SINGLE),
    Method("complete farthest", methods.COMPLETE),
    Method("average upgma", methods.AVERAGE),
    Method("weighted wpgma mcquitty", methods.WEIGHTED),
    Method("centroid upgmc", methods.CENTROID, on_squares=True, is_reducible=False),
    Method("median wpgmc", methods.MEDIAN, on_squares=True, is_reducible=False),
    Method("ward ward.D2", methods.WARD, on_squares=True),
    Method("ward.D", methods.WARD),
)
BY_NAME = {name: method for method in METHODS for name in method.names.lower().split()}


def read_method(method: Any) -> Method:
    return look_up(method, BY_NAME, "method")
