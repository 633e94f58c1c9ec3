"""Distances as other programs write them, and names that are not in a column."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

PRECOMPUTED = "--metric precomputed"
PAIRS = "ash,beech,2\nash,cedar,6\nbeech,cedar,5\n"


def newick(command, name, content, options=""):
    Path(name).write_text(content, "utf-8")
    command(f"linkage {name} --method average -o tree.nwk {options}")
    return Path("tree.nwk").read_text()


@pytest.fixture
def expected(command):
    matrix = ",ash,beech,cedar\nash,0,2,6\nbeech,2,0,5\ncedar,6,5,0\n"
    tree = newick(command, "whole.csv", matrix, PRECOMPUTED)
    assert tree.index("ash") < tree.index("beech") and "cedar:" in tree
    return tree


FILES = [
    ("d.phy", "3\nash\nbeech 2\ncedar 6 5\n", ""),
    ("d.phylip", "\t3\r\nash\t0\r\nbeech\t2\t0\r\n\r\ncedar\t6\t5\t0", ""),
    ("d.dist", "    3\nash        0 2\n 6\nbeech      2 0\n 5\ncedar      6 5\n 0\n", PRECOMPUTED),
    ("d.phy", "3\nash\nbeech 8\ncedar 4 5\n", "--similarity 10"),
    ("d.csv", PAIRS, "--pairs"),
    ("d.m8", "cedar beech 5\nash ash 0\ncedar ash 6\nbeech ash 2\nash beech 2\n", "--pairs"),
    ("d.csv", ",a,b,d\n0,cedar,ash,6\n1,ash,beech,2\n2,beech,cedar,5\n", "--pairs"),
    (
        "d.csv",
        "d,p,a,b\n2,.1,ash,beech\n6,.1,ash,cedar\n5,.1,beech,cedar\n",
        "--pairs --columns a,b,d",
    ),
    ("d.csv", "ash,beech,8\nash,cedar,4\nbeech,cedar,5\n", "--pairs --similarity 10"),
    ("d.csv", ",ash,beech,cedar\nash,,,\nbeech,2,,\ncedar,6,5,\n", PRECOMPUTED),
    ("d.csv", ",ash,beech,cedar\nash,0,2,6\nbeech,,0,5\ncedar,,,0\n", PRECOMPUTED),
    ("d.tsv", "\tash\tbeech\tcedar\nash\nbeech\t2\ncedar\t6\t5\n", PRECOMPUTED),
    ("d.txt", "ash  beech  cedar\nash    0\nbeech  2  0\ncedar  6  5  0\n", PRECOMPUTED),
    ("d.tsv", "x\tash\tbeech\tcedar\nash\t0\t\t\nbeech\t2\t0\t\ncedar\t6\t5\t0\n", PRECOMPUTED),
    ("d.csv", ";ash;beech;cedar\nash;0;;\nbeech;2,0;0;\ncedar;6,0;5,0;0\n", PRECOMPUTED),
    ("d.csv", "ash,0\nbeech,2,0\ncedar,6,5,0\n", PRECOMPUTED),
    ("d.csv", "ash,beech,cedar\n0,2,6\n2,0,5\n6,5,0\n", PRECOMPUTED),
    ("d.csv", "ash,beech,cedar\n10,8,4\n8,10,5\n4,5,10\n", "--similarity 10"),
    ("d.csv", "ash,beech,cedar\n10,0,0\n8,10,0\n4,5,10\n", "--similarity 10"),
    ("d.csv", "ash,beech,cedar\n0,8,4\n0,0,5\n0,0,0\n", "--similarity 10"),
]


@pytest.mark.parametrize(("name", "content", "options"), FILES)
def test_every_form_gives_one_tree_with_its_names(command, expected, name, content, options):
    names = {"ash": "7", "beech": "12", "cedar": "305"}
    assert newick(command, name, content, options) == expected
    for word, number in names.items():
        content, expected = content.replace(word, number), expected.replace(word, number)
    if not content.startswith("7,0"):  # with no header, nothing tells such names from distances
        assert newick(command, name, content, options) == expected


def test_a_named_corner_above_numbers(command):
    Path("d.csv").write_text("id,7,12,305\n7,0,2,6\n12,2,0,5\n305,6,5,0\n")
    assert command(f"cluster d.csv {PRECOMPUTED} --height 2").out.split() == [
        "id,cluster",
        '"7",1',
        '"12",1',
        '"305",2',
    ]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("3\nE. coli 1  \nE. coli 2  2\nSalmonella6 5\n", ["E. coli 1", "E. coli 2", "Salmonella"]),
        ("2\nHomo sapiens\t0\t2\nPan paniscus\t2\t0\n", ["Homo sapiens", "Pan paniscus"]),
    ],
)
def test_phylip_names_with_blanks(command, content, names):
    Path("d.phy.gz").write_bytes(gzip.compress(content.encode()))
    command("cluster d.phy.gz --height 2 -o labels.csv")
    assert pd.read_csv("labels.csv")["name"].tolist() == names


def test_pairs_that_pandas_stacked(command, expected):
    table = pd.read_csv("whole.csv", index_col=0).stack().rename("d").to_frame()
    table.to_parquet("d.parquet")
    command("linkage d.parquet --pairs --method average -o tree.nwk")
    assert Path("tree.nwk").read_text() == expected


def test_sparse_npz_with_a_names_file(command, refusal, expected):
    sparse.save_npz("d.npz", sparse.coo_array(([2, 5, 2], ([0, 2, 0], [1, 1, 1])), (3, 3)))
    Path("names.txt").write_text('\ufeffash\r\n"beech"\r\ncedar\r\n\r\n', "utf-8")
    line = f"linkage d.npz {PRECOMPUTED} --names-file names.txt --method average"
    command(f"{line} --absent 6 -o tree.nwk")
    assert Path("tree.nwk").read_text() == expected
    assert "3 stored distances" in command(f"{line} --absent 6 --dry-run").out
    assert "row 1 ('ash') and row 3 ('cedar')" in refusal(f"{line} --dry-run")


def test_a_names_file_adds_the_rows_that_have_no_pair(command, refusal):
    Path("d.csv").write_text("b,c,0.5\n")
    Path("names.txt").write_text("c\na\nb\n")
    data = "d.csv --pairs --names-file names.txt"
    labels = ["name,cluster", '"c",1', '"a",2', '"b",1']
    assert command(f"cluster {data} --height 1").out.split() == labels
    command(f"linkage {data} -o tree.npy")
    for source in data, "--names-file names.txt":
        assert command(f"cluster {source} --tree tree.npy --height 1").out.split() == labels
    for options in "", "--absent 2", "--absent 2 --plot tree.png", "--tree tree.npy":
        assert "no fewer than 2 clusters" in refusal(f"cluster {data} -k 1 {options}")


def test_a_names_file_in_another_encoding_is_named(refusal, X):
    Path("names.txt").write_text("ash\n\xe9lm\n", "cp1252")
    message = refusal("linkage x.npy --names-file names.txt")
    assert "names.txt: line 2 is not UTF-8 text. Save the file as UTF-8" in message


def test_a_dry_run_refuses_a_size_past_the_rows(command, refusal):
    Path("d.csv").write_text(PAIRS)
    command("linkage d.csv --pairs -o tree.npy")
    for source in "d.csv --pairs", "--tree tree.npy":
        assert "only 3 rows" in refusal(f"cluster {source} --min-size 4 --dry-run")


def test_transpose_clusters_the_columns(command, X):
    pd.read_csv("x.csv", index_col=0, dtype=str).T.to_csv("turned.csv")
    np.save("turned.npy", X.T)
    for options in "linkage {} --standardize", "cluster {} -k 3", "kmeans {} -k 3":
        whole = command(options.format("x.csv")).out
        assert command(options.format("turned.csv --transpose")).out == whole
    assert command("linkage turned.npy --transpose -o tree.npy") and np.load("tree.npy").shape == (
        11,
        3,
    )
    cut = command("cluster turned.csv --transpose --tree tree.npy -k 3").out
    assert cut == command("cluster x.csv -k 3").out


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("d.phy", "4\nash\nbeech 2\ncedar 6 5\n", "", "line 1 counts 4 rows, but 3 lines follow"),
        ("d.phy", "2\nash\nbeech 2\ncedar 6 5\n", "", "line 3 is row 2, and more follow"),
        ("d.phy", "2\na 0 1 1\nb 1 0 1\nc 1 1 0\n", "", "line 2 has 3 distance(s) for 'a'"),
        ("d.phy", "3\nash\nbeech 2\ncedar 6\n", "", "line 4 has 1 distance(s) for 'cedar'"),
        ("d.phy", "3\nash\nbeech 2\nash 6 5\n", "", "line 4 repeats the name 'ash' of line 2"),
        ("d.phy", "3\nash\nbeech 2\ncedar 6 ?\n", "", "line 4 has '?' in place of a distance"),
        ("d.phy", "3\nash\nbeech 2\ncedar 6 nan\n", "", "('beech') and row 3 ('cedar') is NaN"),
        ("d.phy", "3\nash\nbeech 2\ncedar\n 6 ?\n", "", "line 5 has '?' in place of a distance"),
        ("d.phy", "2 4\nash ACGT\nbeech ACGA\n", "", "An alignment"),
        ("d.dist", "ash\tbeech\t0.1\t0\t456/1000\n", "", "a list of pairs needs --pairs"),
        ("d.phy", "2\nash 9\nbeech 2 9\n", "", "similarity to itself as --similarity"),
        ("d.phy", "2\nash\nbeech 2\n", "--metric cosine", "holds distances"),
        ("d.phy", "2\nash\nbeech 2\n", "--absent 3", "--absent needs --pairs"),
        ("d.csv", PAIRS + "cedar,ash,7\n", "--pairs", "'ash' and 'cedar' is given twice"),
        ("d.csv", PAIRS + "oak,ash,-1\n", "--pairs", "between 'oak' and 'ash' is -1"),
        ("d.csv", PAIRS + "oak,ash,NaN\n", "--pairs", "line 4, column 3: 'NaN' is not a distance"),
        ("d.csv", PAIRS + "oak,,1\n", "--pairs", "line 4, column 2: '' is not a name"),
        ("d.csv", PAIRS + "oak,ash,1\n", "--pairs --method average", "'beech' and 'oak'"),
        ("d.csv", "\xe9,a,1\nb,e\u0301,2\n", "--pairs", "accents written in two ways"),
        ("d.csv", PAIRS, "--pairs --absent 5.5", "must not exceed --absent 5.5"),
        ("d.csv", PAIRS, "--pairs --checkpoint saved", "--checkpoint does not go"),
        ("d.csv", PAIRS, "--pairs --device gpu --dry-run", "merged on the CPU"),
        ("d.csv", PAIRS, "--pairs --transpose", "--transpose does not go"),
        ("d.csv", PAIRS, "--pairs --names-file two.txt", "line 2, column 2: 'cedar' is not in"),
        ("d.csv", "a,b,1,2\n", "--pairs", "three columns, not 4"),
        ("d.csv", "a,b,a\n0,2,6\n2,0,5\n6,5,0\n", PRECOMPUTED, "name 'a', in rows 1 and 3"),
        ("d.csv", ",b,a\na,0,2\nb,2,0\n", PRECOMPUTED, "columns in another order"),
        ("d.csv", "1,2\n3,5\n4,9\n", "--names-file two.txt", "has 2 names, for 3 rows"),
        ("d.csv", "g,a,b\nx,1,2\ny,3,\nz,4,9\n", "--transpose", "column 'b', line 3 ('y')"),
    ],
)
def test_bad_input_is_named(refusal, name, content, options, message):
    Path(name).write_text(content, "utf-8")
    Path("two.txt").write_text("ash\nbeech\n")
    assert message in refusal(f"linkage {name} {options}")
