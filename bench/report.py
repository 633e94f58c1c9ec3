"""python -m bench.report: rewrites the tables of docs/ from bench/results/.

Each table follows a line `<!-- cases: PATTERN -->`, and holds the cases whose names match. The
pattern `missed` stands for every case that missed its target. It draws the sweep's chart too.
"""

import json
import re
from pathlib import Path

from bench.sweep.report import draw

_ROOT = Path(__file__).parents[1]
_TABLE = re.compile(r"<!-- cases: (.*) -->\n(?:\|.*\n)*")


def _seconds(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{seconds * 1e3:.2g} ms"


def _cells(row: dict) -> dict[str, str]:
    peer = min(row["peers"], key=row["peers"].get, default=None)
    return {
        "job": row["name"],
        "time": _seconds(row["seconds"]),
        "memory": f"{row['gigabytes']:.2f} GB",
        "fastest peer": f"{peer}, {_seconds(row['peers'][peer])}" if peer else "",
        "speed-up": f"{row['speedup']:.{1 + (row['speedup'] < 2)}f}x"
        if peer and "added" not in row
        else "",
        "added": _seconds(row["added"]) if "added" in row else "",
        "against uniform": f"{row['relative']:.1f} times"
        if "x 64" in row["name"] and "relative" in row
        else "",
        "missed target": "" if row["met"] else row["target"],
    }


def _is_in_own_table(row: dict) -> bool:
    """The embeddings and the graphs are shown together, whether or not they met their targets."""
    return row["met"] or " x 384" in row["name"] or row["name"].startswith("graph: ")


def _table(pattern: str, rows: list[dict]) -> str:
    if pattern == "missed":
        chosen = [row for row in rows if not _is_in_own_table(row)]
    else:
        chosen = [row for row in rows if _is_in_own_table(row) and re.search(pattern, row["name"])]
    cells = [_cells(row) for row in chosen]
    columns = [name for name in _cells(rows[0]) if any(row[name] for row in cells)]
    lines = [columns, ["---"] * len(columns), *([row[name] for name in columns] for row in cells)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


if __name__ == "__main__":
    cases = json.loads((_ROOT / "bench/results/cpu.json").read_text())["cases"]
    sweep = json.loads((_ROOT / "bench/results/sweep.json").read_text())["cells"]
    draw(sweep, _ROOT / "docs/images/sweep.png")

    def rewritten(found: re.Match) -> str:
        return f"<!-- cases: {found[1]} -->\n{_table(found[1], cases)}"

    for page in _ROOT / "docs/speed.md", _ROOT / "docs/graphs.md":
        page.write_text(_TABLE.sub(rewritten, page.read_text()))
