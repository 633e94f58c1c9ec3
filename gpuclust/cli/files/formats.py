"""The table of input formats, and what their readers share. A new format is one row here."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from gpuclust.cli.files.options import STANDARD_STREAM

TEXT_OPTIONS = "separator", "decimal", "header", "skip", "comment", "encoding"
PARQUET_FORMATS = ".parquet", ".pq"
NEWICK_FORMATS = ".nwk", ".newick", ".tre", ".tree"
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


class Format(NamedTuple):
    # "module:function" in this folder, which makes a `Dataset` from `FileOptions`. It is imported
    # on first use, because Arrow's import would slow a job on a plain array.
    reader: str
    extensions: Sequence[str]
    options: Sequence[str] = ()  # which of --variable and the `TEXT_OPTIONS` apply to it


_TEXT = Format("delimited:read_delimited", (".csv", ".tsv", ".tab", ".txt", ".dat"), TEXT_OPTIONS)
_PARQUET = Format("parquet:read_parquet", PARQUET_FORMATS)
PHYLIP = Format("distances:read_phylip", (".phy", ".phylip", ".dist"), ["encoding"])
_FORMATS = (
    _TEXT,
    PHYLIP,
    _PARQUET,
    Format("arrays:read_npy", [".npy"]),
    Format("arrays:read_npz", [".npz"], ["variable"]),
    Format("arrays:read_mat", [".mat"], ["variable"]),
    Format("arrays:read_hdf5", [".h5", ".hdf5", ".hdf", ".h5ad"], ["variable"]),
)


def input_format(path: Path, holds_pairs: bool = False) -> Format:
    """Programs give their lists of pairs many extensions, so for those the default is text."""
    if path == STANDARD_STREAM:
        return _TEXT
    if not path.exists():
        raise ValueError(f"there is no file {path}")
    if path.is_dir():
        return _PARQUET
    is_compressed = path.suffix.lower() in _COMPRESSIONS
    extension = Path(path.stem if is_compressed else path).suffix.lower()
    for candidate in [_TEXT, PHYLIP] if is_compressed else _FORMATS:
        if extension in candidate.extensions and not (holds_pairs and candidate is PHYLIP):
            return candidate
    if holds_pairs:
        return _TEXT
    known = " ".join(extension for each in _FORMATS for extension in each.extensions)
    raise ValueError(
        f"cannot tell the format of {path} from its extension. Save it as one of {known}, or pass "
        "- to read CSV from standard input"
    )


def require_package(name: str, purpose: str, extra: str = "files") -> None:
    if find_spec(name) is None:
        raise ValueError(
            f"{purpose} needs {name}: pip install {name}, or install gpuclust's {extra} extra"
        )


@contextmanager
def naming(file: Path | str) -> Iterator[None]:
    """Start each refusal with the name of the file."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise ValueError(f"{file}: {error}") from None


@contextmanager
def decoding(kind: str) -> Iterator[None]:
    """Make a refusal of any error, since a library may raise nearly anything on a damaged file."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(
            f"cannot be read as {kind}; it may be cut short, damaged or of another format "
            f"({str(error) or type(error).__name__})"
        ) from None


def read_utf8(path: Path, encoding: str | None = None) -> bytes:
    data = sys.stdin.buffer.read() if path == STANDARD_STREAM else path.read_bytes()
    if compression := _COMPRESSIONS.get(path.suffix.lower()):
        import pyarrow as pa

        with decoding(compression):
            data = pa.input_stream(pa.py_buffer(data), compression).read()
    try:
        return data.decode(encoding or "utf-8").removeprefix("\ufeff").encode()
    except LookupError as error:
        raise ValueError(str(error)) from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"line {line} is not {encoding or 'UTF-8'} text. Save the file as UTF-8, or for DATA "
            "pass its --encoding, such as cp1252 or utf-16"
        ) from None
