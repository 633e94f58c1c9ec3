"""The results that several commands write: cluster labels and plots."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpuclust.cli.files.dataset import Dataset
from gpuclust.cli.files.writing import Result, extension_of, opened, write_result
from gpuclust.cli.log import LOG
from gpuclust.jit.decorators import Array

_MOST_SIZES = 20
_DOTS_AN_INCH = 150


def with_names(dataset: Dataset, columns: Sequence[tuple[str, Any]]) -> list[tuple[str, Any]]:
    if dataset.names is None:
        return list(columns)
    header = dataset.names_header or "name"
    is_taken = any(header == other for other, _ in columns)
    return [(f"{header}_name" if is_taken else header, dataset.names), *columns]


def _sizes(labels: Array, weights: Array | None) -> str:
    """The clusters' sizes for the log: each of them, or the range and median of many."""
    left_out, sizes = (counts := np.bincount(labels, weights))[0], counts[1:]
    unit = "row(s)" if weights is None else "row(s), counting the weights"
    unit += f", with {left_out:,.0f} in none" if left_out else ""
    if not len(sizes):
        return "no cluster of that size"
    if len(sizes) <= _MOST_SIZES:
        return f"{len(sizes)} cluster(s) of {', '.join(f'{size:.0f}' for size in sizes)} {unit}"
    return (
        f"{len(sizes):,} clusters of {sizes.min():,.0f} to {sizes.max():,.0f} {unit}; the median "
        f"is {np.median(sizes):,.10g}"
    )


def write_labels(
    path: Path,
    dataset: Dataset,
    variables: Mapping[str, Array],
    headers: Sequence[str] = ("cluster",),
) -> None:
    """The first of the `variables` holds the labels, with a column for each header."""
    labels = next(iter(variables.values()))
    columns = list(zip(headers, labels.reshape(len(labels), -1).T, strict=True))
    named = {**variables, "labels": dataset.names}
    write_result(path, Result(named, lambda: with_names(dataset, columns)))
    for header, cut in columns:
        where = f" at {header}" if columns[1:] else ""
        LOG.info("%s", f"found {_sizes(cut, dataset.weights)}{where}")


def save_plot(path: Path, draw: Callable[[Any], Any]) -> None:
    """`draw` takes `gpuclust.plot`, and returns what its functions do."""
    import matplotlib

    matplotlib.use("agg")  # a batch job has no display
    from matplotlib import pyplot

    from gpuclust import plot

    figure = draw(plot).ax.figure
    try:
        with opened(path) as file:
            figure.savefig(file, format=extension_of(path)[1:], dpi=_DOTS_AN_INCH)
    finally:
        pyplot.close(figure)
