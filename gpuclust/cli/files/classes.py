"""A table of classes: the names of some rows or columns, and a column for each kind of class."""

from pathlib import Path

import pandas as pd

from gpuclust.cli.files.delimited import read_sheet
from gpuclust.cli.files.formats import naming, read_utf8
from gpuclust.cli.files.options import FileOptions

_NO_CLASS, _WHOLE_NUMBER = ["", "NA"], "0|-?[1-9][0-9]{0,14}"


def _classes(texts: pd.Series) -> pd.Series:
    """Whole numbers become numbers, so that 10 follows 9, in the colour of cluster 10."""
    known = texts.mask(texts.isin(_NO_CLASS))
    is_whole = known.dropna().astype(str).str.fullmatch(_WHOLE_NUMBER).all()
    return known.astype("Int64").astype(object) if is_whole else known


def read_classes(path: Path, names: list[str], unit: str) -> pd.DataFrame:
    """The file's line for each of `names`, in their order."""
    with naming(path):
        sheet = read_sheet(data := read_utf8(path), FileOptions(path, header=True))
        if sheet.headers[0] in names:  # R's header is a field short, and was taken for a title
            sheet = read_sheet(data, FileOptions(path, header=True, skip=0))
    if len(sheet.columns) < 2 or not all(sheet.headers[1:]):
        raise ValueError(
            f"{path} needs one line of headers, over a column of names and then those of classes"
        )
    index, *columns = (sheet.names(k).to_pylist() for k in range(len(sheet.columns)))
    counts = pd.Index(index).value_counts().reindex(names, fill_value=0)
    for name, count in counts[counts != 1].items():
        fault = f"{path} has {count} lines for the {unit} {name!r}, and needs one"
        raise ValueError("; ".join([fault, *sheet.notes]))
    strips = [_classes(pd.Series(column, index).loc[names]) for column in columns]
    return pd.concat(strips, axis=1, keys=sheet.headers[1:])
