import re
from pathlib import Path

import numpy as np
import pytest

from gpuclust import plot
from gpuclust.plot.canvas import PALETTE

SHEET = "sample;kind\r\nc;$wild$\r\nextra;other\r\nb;NA\r\na;mutant\r\n"


@pytest.mark.parametrize(
    "sheet",
    [
        SHEET,
        "sample,kind,\nc, $wild$,\nb ,,\na,mutant ,\n,,\n",
        f"Samples of May\n\n{SHEET}",
        '"kind"\n"b"\tNA\n"c"\t"$wild$"\n"a"\t"mutant"\n',  # R's write.table
        "kind\nb\t\nc\t$wild$\na\tmutant\n",
    ],
)
def test_it_draws_what_the_library_does(command, X, sheet):
    Path("s.csv").write_text(sheet, "utf-8-sig")
    command("heatmap x.csv --standardize-rows --method ward --column-classes s.csv -o h.svg")
    written = re.findall(r"<!-- (.*) -->", Path("h.svg").read_text())
    drawn = plot.heatmap(X, method="ward", standardize="rows")
    assert [text for text in written if text[0] == "r"] == [f"r{i}" for i in drawn.row_order]
    assert [text for text in written if text in "abc"] == [*np.take([*"abc"], drawn.column_order)]
    assert {"z-score", "kind", "$wild$", "mutant", "none"} < set(written) and "other" not in written


def test_classes_that_are_whole_numbers_keep_their_order_and_colours(command, X):
    Path("s.csv").write_text("sample,cluster,plate\na,10,07\nb,NA,7\nc,2,7\n")
    command("heatmap x.csv --column-classes s.csv -o h.svg")
    legend = Path("h.svg").read_text().partition("<!-- cluster -->")[2]
    assert re.findall(r"<!-- (.*) -->", legend)[:6] == ["2", "10", "none", "plate", "07", "7"]
    assert re.findall(r"fill: (#\w+)", legend)[:2] == [PALETTE[k].lower() for k in (1, 9)]


def test_a_transposed_table_keeps_the_names_on_both_sides(command, X):
    command("heatmap x.csv --transpose -o h.svg")
    assert {"a", "b", "c", "r0", "r11"} < set(
        re.findall(r"<!-- (.*) -->", Path("h.svg").read_text())
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x.csv -o h.csv", "must end in one of .png"),
        ("x.csv -o h.png --row-classes s.csv", "0 lines for the row 'r0'"),
        ("x.csv -o h.png --row-classes bad.csv", "bad.csv: line 3 has 4 field"),
        ("x.csv -o h.png --row-classes two.csv", "one line of headers"),
        ("x.npy -o h.png --column-classes s.csv", "columns have no names"),
        ("x.csv -o h.png --standardize --standardize-rows", "does not go with"),
        ("x.csv -o h.png --metric gower", "takes no --metric gower"),
    ],
)
def test_refusals(refusal, X, line, message):
    Path("s.csv").write_text(SHEET)
    Path("two.csv").write_text("id,,Values\nname,kind,dose\nr0,a,1\n")
    Path("bad.csv").write_text("name,kind\nr0,a\nr1,a,b,c\n")
    assert message in refusal(f"heatmap {line}")
    assert not Path("h.png").exists()
