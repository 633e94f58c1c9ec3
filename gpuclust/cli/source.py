"""DATA and its options, as the arguments of a library call."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpuclust.agglomerate.graph_route import holds_sparse_distances
from gpuclust.cli.arguments import numbers
from gpuclust.cli.files.dataset import (
    PAIR_LIST_ADVICE,
    Dataset,
    read_dataset,
    read_numbers,
    transposed,
    with_matrix_names,
    with_names_from,
)
from gpuclust.cli.files.formats import PHYLIP, input_format
from gpuclust.cli.files.options import FileOptions, refuse_options
from gpuclust.device.choice import WORK_A_DISTANCE
from gpuclust.inputs.square import as_floats, survey
from gpuclust.inputs.table import Table
from gpuclust.metrics.dissimilarities import Given, identify
from gpuclust.metrics.registry import read_metric
from gpuclust.mixed.zscore import zscore
from gpuclust.pairs.condensed import pair_count
from gpuclust.runtime.limits import require_memory

DISTANCE_HEADER = "distance"


class Source(NamedTuple):
    """DATA, read and checked against its metric."""

    dataset: Dataset
    X: Any
    n: int
    d: int  # columns, or for distances the number of columns that would cost as much
    has_rows: bool  # or else X holds distances
    metric: Any
    given: Given

    @property
    def all_pairs_work(self) -> float:
        return float(pair_count(self.n)) * self.d

    def describe(self) -> str:
        if self.has_rows:
            return f"{self.n:,} rows x {self.d:,} columns, {self.given.metric.name}"
        return f"the distances of {self.n:,} rows"

    def report(self) -> list[str]:
        """What was read, so that a wrong guess or a forgotten option shows."""
        dataset, read = self.dataset, self.describe()
        if self.has_rows:
            read = f"{self.n:,} rows x {self.d:,} columns: {dataset.clustered or 'all'}"
        notes = [*dataset.notes, f"read {read}"]
        if dataset.weights is not None:
            notes.append(f"the weights stand for {dataset.weights.sum(dtype=float):,.0f} rows")
        return notes + ["the rows have no names, and go by position"] * (dataset.names is None)


def read_data(arguments: argparse.Namespace, **expected: Any) -> Dataset:
    """Read DATA as the options say. `expected` sets the other fields of `FileOptions`."""
    given = {k: v for k, v in vars(arguments).items() if v is not None}
    options = FileOptions(**{k: given[k] for k in FileOptions._fields if k in given}, **expected)
    dataset = read_dataset(options)
    return transposed(dataset) if "transpose" in given else dataset


def with_names_file(arguments: argparse.Namespace, dataset: Dataset, n: int) -> Dataset:
    if arguments.names_file is None or getattr(arguments, "pairs", None):
        return dataset
    refuse_options(arguments, ["names"], "does not go with --names-file")
    return with_names_from(arguments.names_file, dataset, n)


def _read_parameter(word: str | None) -> Any:
    if word is None:
        return None
    try:
        return numbers(word)
    except argparse.ArgumentTypeError:
        values = read_numbers(Path(word))
        return values.item() if values.size == 1 else values.squeeze()


def _metric_name(arguments: argparse.Namespace, takes_distances: bool) -> str | None:
    """Also refuses options that do not go with the metric, before a large file is read."""
    name = None if arguments.metric is None else arguments.metric.strip().lower()
    says_distances = any(vars(arguments).get(key) is not None for key in ("pairs", "similarity"))
    if says_distances or input_format(arguments.data) is PHYLIP:
        if not takes_distances or name not in (None, "precomputed"):
            taker = f"--metric {name}" if takes_distances else "this command"
            raise ValueError(f"{arguments.data} holds distances, but {taker} takes rows x columns")
        name = "precomputed"
    if name is not None and not (takes_distances and name == "precomputed"):
        read_metric(name)
    if name != "gower":
        refuse_options(arguments, ["type", "ordered", "column_weight"], "needs --metric gower")
    elif not hasattr(arguments, "type"):
        raise ValueError("mixed columns have no centres: use kmedoids for --metric gower")
    if name in (None, "gower", "precomputed"):
        metrics = "minkowski, seuclidean or mahalanobis"
        refuse_options(arguments, ["parameter"], f"needs --metric {metrics}")
    if name in ("gower", "precomputed"):
        options = ["standardize", "transpose", *(["bits"] if arguments.bits else [])]
        refuse_options(arguments, options, f"does not go with --metric {name}")
    if arguments.transpose:
        refuse_options(arguments, ["weights"], "counts rows, so it does not go with --transpose")
    return name


def _from_similarities(X: Table, top: float) -> Table:
    """The empty half of a triangle stays empty, and may take in the diagonal."""
    if not X.is_dense:
        stored = X.values.tocoo(copy=True)
        stored.data = top - stored.data
        return replace(X, values=stored)
    values = as_floats(X.values)
    require_memory(2 * values.nbytes, "Making distances of the similarities")
    is_square = values.ndim == 2 and values.shape[0] == values.shape[1]
    if not is_square or (filled := survey(values).filled) is None:
        return replace(X, values=top - values)
    has_diagonal = np.nan_to_num(filled.diagonal()).any()
    return replace(X, values=np.triu(top - filled, 0 if has_diagonal else 1))


def _as_distances(dataset: Dataset) -> Table:
    """A square matrix or a condensed vector. A list of pairs needs --pairs."""
    X = dataset.X
    rows, columns = X.shape
    if rows == columns and (rows > 1 or X.values[0, 0] == 0):
        return X
    if dataset.has_other_columns and 1 in X.shape:
        raise ValueError(f"{X.name} has other columns beside its distances. {PAIR_LIST_ADVICE}")
    if columns == 1:
        return type(X)(X.values[:, 0], X.name)
    if rows == 1 and not dataset.headers:  # as MATLAB stores a y
        return X
    raise ValueError(f"{X.name} has {rows:,} rows x {columns:,} columns. {PAIR_LIST_ADVICE}")


def _as_meant(dataset: Dataset, name: str | None, takes_distances: bool) -> tuple[Any, str | None]:
    """X and the metric's name, settled where a table's shape leaves doubt about what it holds."""
    X = dataset.X
    if not takes_distances and len(X.shape) == 1:
        raise ValueError(f"{X.name} holds a vector, but this command takes rows x columns")
    if not isinstance(X, Table) or not X.is_dense or len(X.shape) != 2:
        return X, name
    if name == "precomputed":
        return _as_distances(dataset), name
    is_like_y = list(dataset.headers) == [DISTANCE_HEADER] and not dataset.has_other_columns
    if name is None and takes_distances and is_like_y:
        raise ValueError(
            f"{X.name} may be the output of pdist. Pass --metric precomputed if it is, or "
            "--metric euclidean to cluster its values"
        )
    is_one_observation = X.shape[0] == 1 and (dataset.headers or dataset.names)
    return X, "euclidean" if name is None and is_one_observation else name


def read_source(arguments: argparse.Namespace, takes_distances: bool) -> Source:
    name, options = _metric_name(arguments, takes_distances), vars(arguments)
    parameter = _read_parameter(options.get("parameter"))
    contents = {"precomputed": "distances", None: "either"} if takes_distances else {}
    dataset = read_data(
        arguments,
        is_mixed=name == "gower",
        compares_bits=name not in (None, "precomputed") and read_metric(name).family == "counts",
        holds=contents.get(name, "observations"),
    )
    shape = dataset.X.shape
    if name == "precomputed" and len(shape) == 2 and shape[0] == shape[1]:
        dataset = with_matrix_names(dataset)
    if options.get("similarity") is not None:
        dataset = dataset._replace(X=_from_similarities(dataset.X, arguments.similarity))
    X, name = _as_meant(dataset, name, takes_distances)
    parameter = dataset.gower if name == "gower" else parameter
    metric = name if parameter is None else (name, parameter)
    if "absent" in options and holds_sparse_distances(X, name):
        given = Given("square", X.shape[0], X, read_metric("euclidean"), True)
    else:
        needs = "needs --pairs, or a sparse matrix with --metric precomputed"
        refuse_options(arguments, ["absent"], needs)
        offered = {"missing": arguments.missing} if "missing" in options else {}
        given = identify(X, metric or (None if takes_distances else "euclidean"), **offered)
    dataset = with_names_file(arguments, dataset._replace(X=X), given.n)
    X, has_rows = dataset.X, given.form == "rows"
    if not has_rows and arguments.standardize:
        raise ValueError(f"{arguments.data} holds distances, which cannot be standardised")
    # Otherwise the library checks the values, after it has refused a job that is too large.
    if has_rows and (arguments.standardize or arguments.dry_run or not takes_distances):
        given.checked()
    if arguments.standardize:
        X = replace(X, values=zscore(X, weights=dataset.weights))
        given = given._replace(table=X)
    d = X.shape[1] if has_rows else WORK_A_DISTANCE
    return Source(dataset, X, given.n, d, has_rows, metric, given)
