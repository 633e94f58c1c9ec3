"""X as users pass it, as one kind of object that can name its rows and columns."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.device.choice import choose_backend, open_gpu
from gpuclust.inputs import frames
from gpuclust.inputs.packed import PackedBits
from gpuclust.jit.decorators import Array
from gpuclust.runtime.limits import require_memory
from gpuclust.runtime.slices import interruptibly, row_slices

_DLPACK_HOST_DEVICES = 1, 3  # ordinary and pinned memory
_QUICKLY_CONVERTED = 2**16  # entries


def home_of(array: Array) -> Backend:
    """The back end in whose memory an array lies."""
    return CPU if isinstance(array, np.ndarray) else choose_backend("gpu", 0)


@dataclass(frozen=True)
class Table:
    values: Any  # real numbers in a NumPy or CuPy array, CSR matrix or PackedBits; read only
    name: str = "X"
    row_labels: Any = None
    column_labels: Any = None
    from_gpu: bool = False
    is_outline: bool = False  # see `outline`: its values are zeros, and only its shape is real
    counts: Any = None  # how many times each row occurs, for what is estimated from the rows

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def row(self, index: int) -> str:
        return _describe("row", index, self.row_labels)

    def column(self, index: int) -> str:
        return _describe("column", index, self.column_labels)

    @property
    def is_on_gpu(self) -> bool:
        """Only a table that was read with `resident=True` can be on a GPU."""
        return not isinstance(self.values, np.ndarray) and self.is_dense

    @property
    def is_dense(self) -> bool:
        return not (isinstance(self.values, PackedBits) or is_sparse(self.values))

    def on_host(self) -> "Table":
        return replace(self, values=self.dense()) if self.is_on_gpu else self

    def is_finite(self) -> bool:
        holds_floats = not isinstance(self.values, PackedBits) and self.values.dtype.kind == "f"
        return not holds_floats or math.isfinite(self.largest())

    def largest(self) -> float:
        """The greatest magnitude, or NaN if there is one."""
        stored = self.values if self.is_dense else self.values.data
        if not stored.size:
            return 0.0
        if self.is_on_gpu and stored.dtype.kind == "f":
            # As bits, because CuPy takes float32 subnormals for zero. Unsigned, the greatest is the
            # most negative number if there is one; signed, it is the most positive.
            size = stored.itemsize
            ends = (int(stored.view(f"{kind}{size}").max()) for kind in "ui")
            bits = max(peak & (1 << 8 * size - 1) - 1 for peak in ends)
            return float(np.array(bits, f"u{size}").view(stored.dtype))
        parts = row_slices(len(stored), stored.size // len(stored))
        pieces = [stored] if self.is_on_gpu else (stored[part] for part in parts)
        peaks = [peak for piece in pieces for peak in (float(piece.max()), -float(piece.min()))]
        return math.nan if any(map(math.isnan, peaks)) else max(peaks)

    def first_where(self, test: Callable[[Array], Array]) -> tuple[int, int, float] | None:
        """The row, column and value of the first stored number that passes a test."""
        stored = self.values if self.is_dense else self.values.data[:, None]
        for part in row_slices(*stored.shape):
            values = home_of(stored).get(stored[part])
            if (passes := test(values)).any():
                i, j = divmod(int(passes.argmax()), stored.shape[1])
                if self.is_dense:
                    return part.start + i, j, values[i, j]
                row = int(np.searchsorted(self.values.indptr, part.start + i, "right")) - 1
                return row, int(self.values.indices[part.start + i]), values[i, j]
        return None

    def dense(self) -> Array:
        if self.is_dense:
            return home_of(self.values).get(self.values) if self.is_on_gpu else self.values
        n, d = self.shape
        packed = isinstance(self.values, PackedBits)
        itemsize = 1 if packed else self.values.dtype.itemsize
        require_memory(n * d * itemsize, f"Making {self.name} ({n:,} x {d:,}) dense")
        return interruptibly(n * d, self.dense_rows, slice(None))

    def dense_rows(self, part: slice) -> Array:
        """Some rows, on the host."""
        if isinstance(self.values, PackedBits):
            return np.unpackbits(self.values.rows[part], axis=1, count=self.values.nbits)
        rows = self.values[part]
        return home_of(rows).get(rows) if self.is_dense else rows.toarray()


def _describe(kind: str, index: int, labels: Any) -> str:
    label = None if labels is None else labels[index : index + 1].tolist()[0]
    is_position = label is None or (isinstance(label, int) and label == index)
    return f"{kind} {index}" if is_position else f"{kind} {index} ({label!r})"


def is_sparse(data: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data)


def _from_frame(data: Any, name: str) -> Table:
    frame = frames.as_pandas(data)
    table = Table(None, name, frame.index, frame.columns)
    values = frames.frame_values(frame, lambda k: f"{table.column(k)} of {name}")
    return replace(table, values=values)


def _from_objects(values: Array, name: str) -> Array:
    numbers = np.empty(values.shape)
    missing = getattr(sys.modules.get("pandas"), "NA", None)
    for place, entry in np.ndenumerate(values):
        try:
            if isinstance(entry, str | bytes):
                raise TypeError
            numbers[place] = np.nan if entry is None or entry is missing else float(entry)
        except (TypeError, OverflowError):
            where = ", ".join(f"{k} {i}" for k, i in zip(("row", "column"), place, strict=False))
            raise TypeError(f"{name} holds {entry!r}, not a real number, at {where or 0}") from None
    return numbers


def _as_array(data: Any, name: str) -> Array:
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.nan, _as_array(data.data, name))
    try:
        values = np.asarray(data)
    except ValueError:
        lengths = [np.size(row) for row in data]
        row = next((i for i, length in enumerate(lengths) if length != lengths[0]), 0)
        raise ValueError(
            f"the rows of {name} differ in shape: row {row} has {lengths[row]} values "
            f"and row 0 has {lengths[0]}"
        ) from None
    if frames.holds_vectors(values):
        return _as_array(list(values), name)
    is_list_of_rows = values.ndim > 1 and isinstance(data, list | tuple)
    if is_list_of_rows and np.ma.MaskedArray in set(map(type, data)):  # asarray dropped the masks
        return _as_array(np.ma.array(data), name)
    return _from_objects(np.asarray(data, object), name) if values.dtype.kind in "OUS" else values


def _canonical(matrix: Any) -> Any:
    values = matrix.tocsr()
    if not values.has_canonical_format:  # an entry may be stored in parts
        values = values.copy()
        values.sum_duplicates()
    return values


def _without_rare_floats(data: Any) -> Any:
    """NumPy and CuPy have no bfloat16 or float8, and float32 holds all their values."""
    if not str(getattr(data, "dtype", "")).split(".")[-1].startswith(("bfloat16", "float8")):
        return data
    return data.float() if hasattr(data, "detach") else data.astype(np.float32)


def outline(data: Any) -> Any:
    """A table of zeros that takes no memory, if `data` is large and must be converted; else None.

    Converting takes long, so a job that is too large is refused by its outline first.
    """
    if is_sparse(data):
        is_large = data.ndim == 2 and max(data.shape[0], data.nnz) > _QUICKLY_CONVERTED
        empty = sys.modules["scipy.sparse"].coo_array(data.shape)
        return Table(empty, is_outline=True) if is_large else None
    holds_objects = isinstance(data, np.ndarray) and data.dtype == object
    if (isinstance(data, list | tuple) and data) or frames.holds_vectors(data):
        shape = len(data), *np.shape(data[0])
    elif holds_objects or frames.is_frame(data) or isinstance(data, np.ma.MaskedArray):
        shape = data.shape
    else:
        return None
    is_large = math.prod(shape) > _QUICKLY_CONVERTED and shape[0] > 1
    return Table(np.broadcast_to(False, shape), is_outline=True) if is_large else None


def read_array(data: Any, name: str, resident: bool = False) -> Table:
    """Real numbers of any shape; missing ones become NaN. `resident` leaves a GPU array there."""
    if isinstance(data, Table):
        return data
    if isinstance(data, PackedBits):
        return Table(data, name)
    if frames.is_frame(data):
        return interruptibly(math.prod(data.shape), _from_frame, data, name)
    data, from_gpu = _without_rare_floats(data), False
    # Arrow's arrays offer DLPack, but refuse it if they hold nulls, flags or vectors.
    is_for_numpy = frames.is_from(data, "numpy.ndarray", "pyarrow.Array")
    if is_sparse(data):
        values = interruptibly(data.nnz, _canonical, data)
    elif hasattr(data, "__dlpack_device__") and not is_for_numpy:
        from_gpu = data.__dlpack_device__()[0] not in _DLPACK_HOST_DEVICES
        detached = data.detach() if hasattr(data, "detach") else data  # PyTorch's gradients
        if from_gpu and not isinstance(gpu := open_gpu(), str):
            values = (gpu.put if resident else gpu.get)(gpu.xp.from_dlpack(detached))
        elif from_gpu:
            values = np.from_dlpack(detached, device="cpu")
        else:
            values = (np.asarray if hasattr(detached, "__array__") else np.from_dlpack)(detached)
    elif isinstance(data, np.ma.MaskedArray):
        values = interruptibly(data.size, _as_array, data, name)
    else:
        values = _as_array(data, name)
    if values.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {values.dtype}")
    row_labels = frames.series_index(data) if values.ndim == 2 else None
    return Table(values, name, row_labels, from_gpu=from_gpu)


def require_rows(table: Table) -> Table:
    """Check that a table is n x d, with at least one of each."""
    name, shape = table.name, table.shape
    if len(shape) != 2:
        advice = f"; for one column, pass {name}.reshape(-1, 1), and for one row, {name}[None]"
        advice = advice if len(shape) == 1 else ""
        raise ValueError(f"{name} must be 2-D, rows x columns, but its shape is {shape}{advice}")
    if 0 in shape:
        raise ValueError(f"{name} has no {'columns' if shape[0] else 'rows'}: its shape is {shape}")
    return table


def read_table(data: Any, name: str = "X") -> Table:
    return require_rows(read_array(data, name))


def require_finite(table: Table, allow_missing: bool = False, could_skip: bool = False) -> None:
    """`allow_missing` lets NaN pass. `could_skip` makes the error suggest `missing="pairwise"`."""
    if table.is_finite():
        return
    found = table.first_where(np.isinf if allow_missing else lambda values: ~np.isfinite(values))
    if found is None:
        return
    row, column, value = found
    entry = "a missing value (NaN)" if np.isnan(value) else "an infinite value"
    option = ', or pass missing="pairwise"' if np.isnan(value) and could_skip else ""
    raise ValueError(
        f"{table.name} has {entry} at {table.row(row)}, {table.column(column)}: "
        f"fill it in, or drop the row{option}"
    )
