"""Recognising a column of whole numbers that identifies or classifies the rows."""

import re
from collections.abc import Sequence

import numpy as np

from gpuclust.cli.files.options import FileOptions, column_title
from gpuclust.inputs.square import why_not_points
from gpuclust.jit.decorators import Array

# These are matched against a header's words, in lower case and with one blank between them.
_WORDS_IN_ID = "acid|covid|fluid|grid|humid|hybrid|lipid|liquid|paid|solid|thyroid|valid"
_THINGS = (
    "account|animal|barcode|case|client|customer|donor|employee|individual|item|member|participant|"
    "patient|person|record|respondent|sample|specimen|student|subject|user"
)
_ID_NAME = re.compile(
    rf"\bu?ids?\b|^(?!.*({_WORDS_IN_ID}|\bmid|\bbid)$).*id$|^({_THINGS}) ?(code|no|nr|num|number)?$"
)
_SERIAL_NAME = re.compile(r"\b(index|idx|key|no|nr|row|rownames|serial|code|identifier)$")
CLASS_NAME = re.compile(
    r"\b(batch|category|class|classes|cluster|diagnosis|group|labels?|outcome|species|targets?)$"
)
# Cluster 3.0 and TreeView keep each gene's weight and place beside its values.
_SETTING_NAME = re.compile(r"^g(order|weight)$")
# Fewer rows than these show the patterns by chance.
_FEWEST_COUNTED, _FEWEST_SHUFFLED, _FEWEST_DISTINCT = 4, 10, 20
_FIRST_LOOK = 1000  # rows. Most columns repeat a value in these, and need no full pass


def words_of(name: str) -> str:
    """Turn "trueLabel", "TRUE_LABEL" or "true.label" into "true label"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def holds_observations(X: Array, options: FileOptions) -> bool:
    """Whether X's rows are observations. Distances are exempt from the checks for identifiers."""
    if options.holds == "either":
        return X.shape[0] != X.shape[1] or why_not_points(X) is None
    return options.holds == "observations"


def _is_whole(values: Array) -> bool:
    return values.dtype.kind != "f" or bool(((values == np.floor(values)) | np.isnan(values)).all())


def _is_distinct(values: Array) -> bool:
    return all(len(np.unique(part)) == len(part) for part in (values[:_FIRST_LOOK], values))


def _likeness(values: Array, header: str, is_first: bool) -> str | None:
    """What a column of numbers looks like, and why, if that is not data."""
    if values.ndim != 1 or float(values[0]) % 1 > 0:
        return None
    n, words = len(values), words_of(header)
    if _SETTING_NAME.match(words):
        return "a setting of Cluster 3.0"
    if CLASS_NAME.search(words) and _is_whole(values):
        return "classes: it is named like them"
    if values.dtype == bool:
        return None
    if _ID_NAME.search(words) and _is_whole(values):
        return "an identifier: it is named like one"
    is_serial = bool(_SERIAL_NAME.search(words)) or header == "#"
    may_count_rows = float(values[-1]) - float(values[0]) == n - 1
    if not (is_first or is_serial or may_count_rows):
        return None
    if not (_is_distinct(values) and _is_whole(values)):
        return None
    if is_serial:
        return "an identifier: it is named like one"
    is_rising = bool((values[1:] > values[:-1]).all())
    fewest = _FEWEST_COUNTED if is_rising and is_first else _FEWEST_SHUFFLED
    is_unbroken = float(values.max()) - float(values.min()) == n - 1
    if (is_rising or is_first) and n >= fewest and is_unbroken:
        return "an identifier: it numbers the rows"
    if is_first and n >= _FEWEST_DISTINCT:
        return "an identifier: it comes first, and has another whole number in each row"
    return None


def refuse_identifier(values: Array, headers: Sequence[str], k: int, is_first: bool) -> None:
    """`values` are the numbers in column `k`."""
    if likeness := _likeness(values, headers[k], is_first):
        raise ValueError(
            f"{column_title(headers, k)} looks like {likeness}. Pass it as --names or to "
            "--exclude; to cluster it, list it in --columns (: lists all)"
        )
