"""A dataset from a sheet: which columns are clustered, and which name or weigh the rows."""

import math

import numpy as np

from gpuclust.files.cells import (
    could_be_names,
    is_text,
    names_of,
    numbers_of,
    refuse_cell,
    texts_of,
)
from gpuclust.files.dataset import Dataset, FileTable
from gpuclust.files.identifiers import ends_in_totals, refuse_identifier
from gpuclust.files.mixed import by_column, gower_options, mixed_frame
from gpuclust.files.options import Choice
from gpuclust.files.selection import Roles, assign_roles, column_title, find_column
from gpuclust.files.sheet import Sheet
from gpuclust.files.spelling import MISSING
from gpuclust.formulas.jit import Array
from gpuclust.runtime.arrow import matches
from gpuclust.runtime.limits import require_memory


def _refuse_identifiers(sheet: Sheet, numbers: dict[int, Array], choice: Choice) -> None:
    if choice.columns is not None or choice.may_hold_ids or len(sheet.headers) == 1:
        return
    for k, values in numbers.items():
        refuse_identifier(values, sheet.headers, k)


def _refuse_text(sheet: Sheet, k: int) -> ValueError:
    is_filled = ~matches(texts := texts_of(sheet, k), MISSING)
    row = int(is_filled.argmax())
    return ValueError(
        f"{column_title(sheet.headers, k)} holds no plain numbers: {sheet.place(row)} has "
        f"{texts[row].as_py()[:40]!r}. Pass it as --names or to --exclude, choose --columns, or "
        "compare categories and dates with --metric gower"
    )


def _could_name(sheet: Sheet, k: int) -> bool:
    return is_text(sheet.columns[k]) and could_be_names(texts_of(sheet, k))


def _numeric_columns(sheet: Sheet, roles: Roles, choice: Choice) -> tuple[dict[int, Array], Roles]:
    """One column of distinct texts names the rows, if the user has chosen nothing else."""
    numbers = {}
    for k in roles.data:
        if (values := numbers_of(sheet, k)) is not None:
            if values.size and math.isnan(values.flat[0]) and np.isnan(values).all():
                title = column_title(sheet.headers, k)
                raise ValueError(f"{title} has no values: leave it out with --exclude")
            numbers[k] = values
            continue
        is_free = choice.names is None and choice.columns is None and len(roles.data) > 1
        is_free = is_free and (roles.names is None or roles.names in sheet.row_index)
        if not (is_free and _could_name(sheet, k)):
            raise _refuse_text(sheet, k)
        roles = roles._replace(names=k)
    return numbers, roles._replace(data=list(numbers))


def _refuse_totals(sheet: Sheet, numbers: dict[int, Array], X: Array) -> None:
    for column in filter(is_text, (c for k, c in enumerate(sheet.columns) if k not in numbers)):
        if ends_in_totals(str(column[-1].as_py()).strip(), X):
            raise ValueError(f"{sheet.place(len(X) - 1)} holds the columns' totals: remove it")


def _numeric(sheet: Sheet, roles: Roles, choice: Choice, name: str) -> tuple[Dataset, Roles]:
    numbers, roles = _numeric_columns(sheet, roles, choice)
    _refuse_identifiers(sheet, numbers, choice)
    require_memory(sum(values.nbytes for values in numbers.values()), f"Reading {name}")
    X = np.column_stack(list(numbers.values()))
    _refuse_totals(sheet, numbers, X)
    source = [k for k, values in numbers.items() for _ in range(values[0].size)]
    table = FileTable(
        X,
        name,
        None if roles.names is None else names_of(sheet, roles.names),
        place=sheet.place,
        title=lambda k: column_title(sheet.headers, source[k]),
    )
    headers = [sheet.headers[k] for k in source] if len(source) == len(numbers) else []
    return Dataset(table, headers if all(headers) else [], table.row_labels), roles


def _mixed(sheet: Sheet, roles: Roles, choice: Choice) -> Dataset:
    frame = mixed_frame(sheet, roles.data, choice)
    columns = {k: frame.iloc[:, place] for place, k in enumerate(roles.data)}
    numbers = {k: np.asarray(c, float) for k, c in columns.items() if c.dtype.kind in "iuf"}
    typed = by_column(choice.type, sheet.headers, roles.data, "--type")
    _refuse_identifiers(sheet, {k: numbers[k] for k in numbers if k not in typed}, choice)
    if numbers:
        _refuse_totals(sheet, numbers, np.column_stack(list(numbers.values())))
    names = None if roles.names is None else names_of(sheet, roles.names)
    if names is not None:
        frame.index = names.to_pandas()
    texts = [column.name for column in columns.values() if column.dtype == object]
    return Dataset(
        frame,
        list(frame.columns),
        names,
        gower=gower_options(choice, sheet.headers, roles.data, frame.columns),
        notes=[f"compared as unordered categories: {', '.join(texts)}"] if texts else [],
    )


def _weights(sheet: Sheet, k: int) -> Array:
    counts = numbers_of(sheet, k)
    if counts is None or counts.ndim > 1:
        raise refuse_cell(sheet, k, 0, "a count")
    if not (is_count := (counts >= 1) & (counts == np.floor(counts))).all():
        raise refuse_cell(sheet, k, int(is_count.argmin()), "a count, a whole number from 1")
    return counts


def dataset_of_sheet(sheet: Sheet, choice: Choice, name: str) -> Dataset:
    if not sheet.columns or not len(sheet.columns[0]):
        raise ValueError("there are no rows")
    roles = assign_roles(sheet.headers, choice, sheet.row_index)
    if choice.is_mixed:
        dataset = _mixed(sheet, roles, choice)
    else:
        dataset, roles = _numeric(sheet, roles, choice, name)
    if roles.names is None and sheet.after_empty is not None:
        # So pandas saves a row of gaps. Without it, each later label would go to the wrong row.
        raise ValueError(
            f"the row above {sheet.place(sheet.after_empty)} has no values: fill it or remove it"
        )
    notes = [*sheet.notes, *dataset.notes]
    if roles.names is not None and choice.names is None:
        notes.append(f"{column_title(sheet.headers, roles.names)} names the rows")
    return dataset._replace(
        names_header="" if roles.names is None else sheet.headers[roles.names],
        weights=None if roles.weights is None else _weights(sheet, roles.weights),
        notes=notes,
    )


def names_of_sheet(sheet: Sheet, choice: Choice) -> Dataset:
    found = [find_column(choice.names, sheet.headers, "--names")] if choice.names else []
    found = found or [k for k in range(len(sheet.headers)) if _could_name(sheet, k)]
    if len(found := found or list(sheet.row_index)) != 1:
        return Dataset(None)
    return Dataset(None, (), names_of(sheet, found[0]), sheet.headers[found[0]], notes=sheet.notes)
