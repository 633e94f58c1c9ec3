"""The options that several commands share."""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

PLOT_FORMATS = ".png", ".svg", ".pdf"
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DATA_HELP = (
    "a row for each thing to cluster: .csv .tsv .txt (also .gz), .parquet or a folder of them, "
    ".npy, .npz, .mat, .h5, .h5ad or PHYLIP (.phy); - reads CSV from a pipe"
)


def count(word: str, least: int = 0) -> int:
    if not word.isdecimal() or int(word) < least:
        raise argparse.ArgumentTypeError(f"{word!r} is not a whole number from {least}")
    return int(word)


def positive(word: str) -> int:
    return count(word, least=1)


def numbers(word: str) -> float | list[float]:
    """One number, or a list of them with commas."""
    try:
        return [float(part) for part in word.split(",")] if "," in word else float(word)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{word!r} is not a number, or several") from None


def _separator(word: str) -> str:
    separator = _SEPARATORS.get(word.lower(), word)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise argparse.ArgumentTypeError(f"{word!r} is not one character, tab or space")
    return separator


def _comment_mark(word: str) -> str:
    if not word.strip():
        raise argparse.ArgumentTypeError("a comment needs a character to start with")
    return word


def _assignment(word: str) -> tuple[str, str]:
    column, _, value = word.partition("=")
    if not column or not value:
        raise argparse.ArgumentTypeError(f"{word!r} is not of the form COLUMN=VALUE")
    return column, value


def _column_weight(word: str) -> tuple[str, str]:
    column, weight = _assignment(word)
    if isinstance(numbers(weight), list):
        raise argparse.ArgumentTypeError(f"{weight!r} is not one number")
    return column, weight


def add_device(parser: Any) -> None:
    about = "where to compute (default: GPUCLUST_DEVICE, or else auto)"
    parser.add_argument("--device", choices=["auto", "cpu", "gpu"], type=str.lower, help=about)


def add_partition(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-k", "--k", "--clusters", type=positive, required=True, help="how many")
    parser.add_argument("--seed", type=count, default=0, help="of the random starts (default: 0)")


def add_metric(parser: argparse.ArgumentParser, takes_distances: bool = True) -> None:
    add = parser.add_argument_group("distances").add_argument
    metrics = (
        "euclidean (default), cityblock, cosine, chord, correlation, spearman, hamming, jaccard, "
        "minkowski, mahalanobis and others; gower takes text, flags, dates and missing values"
    )
    distances = "; precomputed says that DATA holds distances" if takes_distances else ""
    add("--metric", help=metrics + distances)
    about = (
        "minkowski's exponent, seuclidean's deviations (1,2.5,...), or a file with these or with "
        "mahalanobis's covariance"
    )
    add("--parameter", metavar="P", help=about)
    about = "compare two rows on the columns that both have (default: refuse missing values)"
    add("--missing", choices=["pairwise"], help=about)
    if takes_distances:
        about = "DATA holds similarities, and a distance is TOP less a similarity"
        add("--similarity", metavar="TOP", type=float, help=about)
    add = partial(parser.add_argument_group("for gower, repeatable").add_argument, action="append")
    types = "interval, nominal, ordinal, symmetric, asymmetric, logratio or ordratio"
    add("--type", metavar="COLUMN=TYPE", type=_assignment, help=types)
    add("--ordered", metavar="COLUMN=A,B,C", type=_assignment, help="its levels, from low to high")
    add("--column-weight", metavar="COLUMN=W", type=_column_weight, help="a weight other than 1")


def add_job_arguments(
    parser: argparse.ArgumentParser,
    result: str,
    formats: Sequence[str],
    picture: str | None = None,
    needs_data: bool = True,
) -> None:
    """DATA and how to read it, where the `result` and its `picture` go, and how to run."""
    # None means "not given", for flags too.
    parser.set_defaults(formats=formats, plot=None, transpose=None, standardize=None)
    add: Any = partial(parser.add_argument, metavar="FILE", type=Path)
    add("data", metavar="DATA", nargs=None if needs_data else "?", help=_DATA_HELP)
    can_print = ".csv" in formats
    about = f"{result}: {' '.join(formats)}{' (default: CSV on standard output)' * can_print}"
    add("-o", "--output", default=Path("-"), required=not can_print, help=about)
    if picture:
        add("--plot", help=f"{picture}: {' '.join(PLOT_FORMATS)}")
    add = parser.add_argument_group("columns, by name or by number from 1").add_argument
    add("--columns", metavar="LIST", help="cluster only these, such as age,mass or 2:5 or x1:")
    add("--exclude", metavar="LIST", help="cluster all but these")
    add("--names", metavar="COLUMN", help="the column that names the rows")
    add("--names-file", metavar="FILE", type=Path, help="the rows' names, one a line")
    add("--transpose", action="store_true", help="cluster the columns, not the rows")
    about = "give each column a mean of 0 and a standard deviation of 1"
    add("--standardize", "--standardise", action="store_true", help=about)
    add = parser.add_argument_group("a table's rows, by name or by number from 1").add_argument
    add("--drop-rows", metavar="NAMES", help="leave these out, such as a second header or totals")
    add("--keep-rows", metavar="NAMES", help="cluster these, though they look like no observation")
    add = parser.add_argument_group("how DATA is stored, where the file leaves doubt").add_argument
    add("--variable", metavar="NAME", help="the array in a .npz, .mat or HDF5 file")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row has names")
    add("--skip", metavar="N", type=count, help="lines above the table")
    add("--comment", metavar="CHAR", type=_comment_mark, help="skip lines that start with this")
    add("--separator", metavar="C", type=_separator, help="a character, tab or space")
    add("--decimal", metavar="C", choices=[".", ","], help="the decimal mark, . or ,")
    add("--bits", action=argparse.BooleanOptionalAction, help="whether 0110 is a string of bits")
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: UTF-8)")
    running = parser.add_argument_group("running")
    add_device(running)
    add = running.add_argument
    add("--dry-run", action="store_true", help="read DATA, print the route and memory, and stop")
    add("-q", "--quiet", action="store_true", help="print only warnings and errors")
