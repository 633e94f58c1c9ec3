"""The types in public signatures. A result on a GPU is a CuPy array, typed here as NumPy's."""

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypedDict

import numpy as np
from numpy.typing import DTypeLike, NDArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
    from matplotlib.figure import FigureBase as FigureBase
    from pandas import DataFrame as DataFrame
else:  # these load only when needed, so at run time the names are only placeholders
    Axes = type("Axes", (), {"__module__": "matplotlib.axes"})
    FigureBase = type("FigureBase", (), {"__module__": "matplotlib.figure"})
    DataFrame = type("DataFrame", (), {"__module__": "pandas"})


class SupportsArray(Protocol):
    """Whatever NumPy can read as an array, such as a pandas Series."""

    def __array__(self) -> NDArray[Any]: ...


class Shaped(Protocol):
    """An array on the host or a GPU, a DataFrame, a sparse matrix or `gpuclust.PackedBits`."""

    @property
    def shape(self) -> tuple[int, ...]: ...


class Resampled(Protocol):
    """The result of `gpuclust.bootstrap`."""

    @property
    def au(self) -> NDArray[np.float64]: ...


class Communicator(Protocol):
    """An mpi4py communicator, such as `MPI.COMM_WORLD`."""

    def Get_rank(self) -> int: ...


type Values = Sequence[Any] | SupportsArray  # a tree, labels, weights or an order
type Data = Sequence[Any] | Shaped  # rows, or their distances
type MetricLike = str | tuple[Any, ...] | Callable[..., Any]  # a tuple is (name, parameter)
type Noise = float | str | Collection[Any] | None  # the labels of rows in no cluster
type Support = Values | Resampled  # for each merge of a tree
type Floats = NDArray[np.float64]
type FloatsOfDtype = NDArray[np.floating]  # float64, or float32 on request
type Integers = NDArray[np.int64]
type Int32s = NDArray[np.int32]  # SciPy's type for labels


class PairOptions(TypedDict, total=False):
    """The keywords that `gpuclust.pdist` and `gpuclust.pdist2` share."""

    out: FloatsOfDtype | None
    dtype: DTypeLike | None
    missing: str | None
    device: str | None
    progress: bool | None
