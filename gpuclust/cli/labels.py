"""Cluster labels as a result."""

from collections.abc import Mapping, Sequence
from typing import Any

from gpuclust.files.dataset import Dataset
from gpuclust.files.writing import Result
from gpuclust.formulas.jit import Array


def with_names(dataset: Dataset, columns: Sequence[tuple[str, Any]]) -> list[tuple[str, Any]]:
    if dataset.names is None:
        return list(columns)
    header = dataset.names_header or "name"
    is_taken = any(header == other for other, _ in columns)
    return [(f"{header}_name" if is_taken else header, dataset.names), *columns]


def labels_result(
    dataset: Dataset, variables: Mapping[str, Array], headers: Sequence[str] = ("cluster",)
) -> Result:
    """The first of the `variables` holds the labels, with a column for each header."""
    labels = next(iter(variables.values()))
    columns = list(zip(headers, labels.reshape(len(labels), -1).T, strict=True))
    return Result({**variables, "labels": dataset.names}, lambda: with_names(dataset, columns))
