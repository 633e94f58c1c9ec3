"""python -m bench.report: rewrites the tables of docs/speed.md from bench/results/cpu.json.

Each table follows a line `<!-- cases: PATTERN -->`, and holds the cases whose names match. The
pattern `missed` stands for every case that missed its target.
"""

import json
import re
from pathlib import Path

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
        "speed-up": f"{row['speedup']:.1f}x" if peer else "",
        "target": "" if row["met"] else row["target"],
    }


def _table(pattern: str, rows: list[dict]) -> str:
    if pattern == "missed":
        chosen = [row for row in rows if not row["met"]]
    else:
        chosen = [row for row in rows if row["met"] and re.search(pattern, row["name"])]
    cells = [_cells(row) for row in chosen]
    columns = [name for name in _cells(rows[0]) if any(row[name] for row in cells)]
    lines = [columns, ["---"] * len(columns), *([row[name] for name in columns] for row in cells)]
    return f"<!-- cases: {pattern} -->\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


if __name__ == "__main__":
    cases = json.loads((_ROOT / "bench/results/cpu.json").read_text())["cases"]
    page = _ROOT / "docs/speed.md"
    page.write_text(_TABLE.sub(lambda found: _table(found[1], cases), page.read_text()))
