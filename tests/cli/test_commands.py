import io
import re
import shlex
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import io as scipy_io
from scipy import sparse, stats
from scipy.cluster import hierarchy
from scipy.spatial import distance

import gpuclust
from gpuclust.cli import COMMANDS, main
from tests.conftest import REPOSITORY


def scipy_tree(X, method, metric="euclidean", **parameter):
    return hierarchy.linkage(distance.pdist(X, metric, **parameter), method)[:, :3] + [1, 1, 0]


def test_the_tree_on_standard_output_has_the_librarys_bits(command, X):
    printed = command("linkage x.csv --method ward")
    assert printed.out.startswith("left,right,height\n")
    assert printed.numbers.tolist() == gpuclust.linkage(X, "ward").tolist()
    assert np.allclose(printed.numbers, scipy_tree(X, "ward"))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("x.csv --columns A,c", lambda X: scipy_tree(X[:, [0, 2]], "average")),
        ("x.csv --names 1 --exclude a", lambda X: scipy_tree(X[:, 1:], "average")),
        ("x.npy --columns 2:", lambda X: scipy_tree(X[:, 1:], "average")),
        ("x.csv --standardize", lambda X: scipy_tree(stats.zscore(X, ddof=1), "average")),
        ("x.npy --metric Manhattan", lambda X: scipy_tree(X, "average", "cityblock")),
        (
            "x.npy --metric minkowski --parameter 3",
            lambda X: scipy_tree(X, "average", "minkowski", p=3),
        ),
        (
            "x.npy --metric seuclidean --parameter 1,2,4",
            lambda X: scipy_tree(X / [1, 2, 4], "average"),
        ),
        (
            "x.npy --metric mahalanobis --parameter c.npy",
            lambda X: scipy_tree(X / [1, 2, 4], "average"),
        ),
    ],
)
def test_options_choose_the_columns_and_the_metric(command, X, options, expected):
    np.save("c.npy", np.diag([1.0, 4, 16]))
    assert np.allclose(command(f"linkage {options} --method average").numbers, expected(X))


def test_a_weight_counts_as_repeated_rows(command, refusal):
    Path("w.csv").write_text("x,n\n0,3\n1,1\n5,1\n")
    printed = command("linkage w.csv --weights n --method average")
    assert printed.numbers.tolist() == [[1, 2, 1], [3, 4, (3 * 5 + 4) / 4]]
    Path("w.csv").write_text("x,n\n0,3\n1,1.5\n5,1\n")
    assert "line 3, column 'n': '1.5' is not a count" in refusal("linkage w.csv --weights n")


@pytest.mark.parametrize("name", ["w.csv", "w.npy"])
def test_a_weight_of_zero_says_to_drop_the_row(refusal, name):
    Path("w.csv").write_text("x,n\n0,0\n1,1\n5,1\n")
    np.save("w.npy", [[0, 0], [1, 1], [5, 1]])
    assert "drop those rows" in refusal(f"linkage {name} --weights 2")


def test_weights_count_in_standardising(command):
    Path("w.csv").write_text("x,y,n\n0,0,20\n1,0,1\n0,2,1\n5,3,1\n")
    repeated = np.repeat([[0, 0], [1, 0], [0, 2], [5, 3]], [20, 1, 1, 1], axis=0)
    expected = scipy_tree(stats.zscore(repeated, ddof=1), "average")[-3:, 2]
    for options in "--standardize", "--metric seuclidean":
        printed = command(f"linkage w.csv --weights n --method average {options}")
        assert np.allclose(printed.numbers[:, 2], expected)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--metric tanimoto", [1 / 3, 1, 0.75]),
        ("--metric hamming", [0.25, 1, 0.75]),
        ("--metric cityblock --bits", [1, 4, 3]),
    ],
)
def test_strings_of_bits(command, options, expected):
    Path("fp.csv").write_text("id,fp\nm1,1100\nm2,1110\nm3,0011\n")
    assert np.allclose(command(f"pdist fp.csv {options}").numbers, expected)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a b dist\nq r 1\np r 5\np q 4\n", ""),
        ("a b dist\nq r 1\np r 5\np q 4\n", "--columns dist"),
        ("a b dist\nq r 1\np r 5\np q 4\n", "--names a --exclude b"),
        ("pair dist\nq-r 1\np-r 5\np-q 4\n", ""),
        (",dist\n2,1\n1,5\n0,4\n", ""),
        ("2 3 1.5\n1 3 5.5\n1 2 4.5\n1 4 2.5\n2 4 3.5\n3 4 2.5\n", ""),
        ("a,b,dist\n1,2,4\n", ""),
    ],
)
def test_a_list_of_pairs_is_never_a_y(refusal, text, options):
    Path("p.txt").write_text(text)
    message = refusal(f"linkage p.txt --metric precomputed {options}")
    assert "pass --pairs" in message
    assert "--columns" not in message


@pytest.mark.parametrize("text", ['"","x"\n"1",4\n"2",5\n"3",1\n', "4,5,1\n", "4\n5\n1\n"])
def test_a_y_as_r_matlab_and_numpy_save_it(command, text):
    Path("y.csv").write_text(text)
    assert command("linkage y.csv --metric precomputed").numbers.tolist() == [[2, 3, 1], [1, 4, 4]]


@pytest.mark.parametrize(
    "name", ["linkage", "pdist", "cluster -k 3", "kmeans -k 3", "kmedoids -k 3"]
)
def test_the_command_says_what_it_read_and_found(command, X, name):
    said = command(f"{name} x.csv --exclude b --drop-rows r0").err
    assert "dropped 1 row(s): line 2\n" in said
    assert "read 11 rows x 2 columns: a, c\n" in said
    assert "column 'name' names the rows\n" in said
    if "-k" in name:
        printed = command(f"{name} x.csv --drop-rows r0,r3,r1")
        sizes = pd.read_csv(io.StringIO(printed.out))["cluster"].value_counts().sort_index()
        assert sorted(sizes) == [2, 3, 4]
        assert f"found 3 cluster(s) of {', '.join(map(str, sizes))} row(s)\n" in printed.err
    assert "the rows have no names" in command(f"{name} x.npy").err


def test_many_columns_and_clusters_are_summarised(command):
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 50))).add_prefix("c")
    frame.to_csv("x.csv", index=False)
    said = command("cluster x.csv -k 1,29").err
    assert "c10, c11, ..., c49\n" in said
    assert "1 cluster(s) of 30 row(s) at maxclust_1\n" in said
    assert "29 clusters of 1 to 2 row(s); the median is 1 at maxclust_29\n" in said


def test_a_saved_tree_is_named_without_the_dropped_rows(command, X):
    command("linkage x.csv --drop-rows r1 -o t.npy")
    direct = command("cluster x.csv --drop-rows r1 -k 3").out
    assert command("cluster x.csv --drop-rows r1 --tree t.npy -k 3").out == direct


@pytest.mark.parametrize("kind", ["csv", "tsv"])
def test_a_name_in_a_header_is_one_field_under_any_separator(command, kind):
    Path("n.csv").write_text('n,x\n"a;=1+1",0\n"b ""c""",1\nplain,3\n')
    command(f"pdist n.csv --square -o d.{kind}")
    header = Path(f"d.{kind}").read_text().splitlines()[0]
    assert header.replace("\t", ",") == ',"a;=1+1","b ""c""",plain'


@pytest.mark.parametrize("name", ["linkage", "pdist", "kmedoids -k 2", "cluster -k 2"])
def test_a_gap_names_its_line_and_the_option(command, refusal, name):
    Path("g.csv").write_text("name,a,b\nash,1,2\n\nelm,4,\nfir,0,8\n")
    message = refusal(f"{name} g.csv")
    assert "line 4 ('elm'), column 'b'" in message
    assert "--missing pairwise" in message
    if name == "pdist":
        y = command("pdist g.csv --missing pairwise --metric cityblock").numbers
        assert y.tolist() == [6, 7, 8]


def test_gower_takes_text_levels_flags_and_dates(command, refusal):
    Path("m.csv").write_text(
        "who,age,eyes,size,smokes,born\n"
        "ann,20,blue,S,TRUE,2000-01-01\nbob,30,blue,L,FALSE,2000-01-03\ncy,,grey,M,FALSE,2000-01-05\n"
    )
    line = "pdist m.csv --metric gower --names who --ordered size=S,M,L"
    assert np.allclose(command(line).numbers, [3.5 / 5, 3.5 / 4, 2 / 3])
    changed = command(f"{line} --type smokes=symmetric --column-weight EYES=3")
    assert np.allclose(changed.numbers, [3.5 / 7, 5.5 / 6, 4 / 6])
    assert "unordered categories: eyes" in changed.err
    assert "column 'who' has another text in each row" in refusal("pdist m.csv --metric gower")
    assert "line 4, column 'size': 'M' is not one of" in refusal(line.replace("S,M,L", "S,L"))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["blue", "Blue.", "blue"], "line 3, column 'c': 'Blue.' may be the category 'blue'"),
        (["12 kg", "3 kg", "12 kg"], "such as '12 kg' at line 2"),
        (["1/2/2024", "3/2/2024", "1/2/2024"], "seems to hold numbers or dates"),
        (["1", "1b", "1"], "line 3, column 'c': '1b' is not a number"),
    ],
)
def test_doubtful_text_is_nominal_only_when_declared(command, refusal, cells, cause):
    Path("m.csv").write_text("x,c\n" + "".join(f"0,{cell}\n" for cell in cells))
    assert cause in refusal("pdist m.csv --metric gower")
    assert command("pdist m.csv --metric gower --type c=nominal").numbers.tolist() == [0.5, 0, 0.5]


def test_gower_takes_the_types_of_an_arrays_columns(command):
    np.save("x.npy", [[0, 1], [0, 2], [4, 9]])
    assert command("pdist x.npy --metric gower --type 2=nominal").numbers.tolist() == [0.5, 1, 1]


def test_an_accent_is_one_category_however_it_is_stored(command):
    Path("m.csv").write_text("x,c\n0,\u00e9\n0,e\u0301\n0,a\n0,a\n", "utf-8")
    assert command("pdist m.csv --metric gower").numbers.tolist() == [0, 0.5, 0.5, 0.5, 0.5, 0]


@pytest.mark.parametrize("square", ["", "--square"])
@pytest.mark.parametrize("file", ["y.npy", "y.csv", "y.tsv", "y.mat", "y.parquet"])
def test_linkage_reads_what_pdist_writes(command, X, file, square):
    command(f"pdist x.csv {square} -o {file}")
    printed = command(f"linkage {file} --metric precomputed --method complete")
    assert printed.numbers.tolist() == gpuclust.linkage(gpuclust.pdist(X), "complete").tolist()


def test_distances_are_never_clustered_as_points_unasked(command, refusal, X):
    for options in "-o y.npy", "-o y.csv", "--square -o d.csv":
        command(f"pdist x.csv {options}")
    assert np.allclose(np.load("y.npy"), distance.pdist(X))
    assert np.allclose(command("linkage y.npy").numbers, scipy_tree(X, "single"))
    for line in "linkage y.csv", "linkage d.csv", "linkage d.csv --standardize":
        assert "--metric precomputed" in refusal(line)
    assert "holds a vector" in refusal("pdist y.npy")


@pytest.mark.parametrize(
    "file", ["d.npy", "d.mat", "bare.csv", "zeros.csv", "blanks.csv", "d.parquet"]
)
@pytest.mark.parametrize("triangle", [np.tril, np.triu])
def test_one_triangle_is_distances_or_an_error(command, refusal, file, triangle):
    points = np.random.default_rng(0).permutation(2 ** np.arange(20))[:, None]
    D, names = triangle(abs(points - points.T)), [f"p{k}" for k in range(20)]
    np.save("d.npy", D)
    scipy_io.savemat("d.mat", {"D": D})
    np.savetxt("bare.csv", D, "%d", ",")
    (frame := pd.DataFrame(D, names, names)).to_csv("zeros.csv")
    frame.to_parquet("d.parquet")
    frame.mask(D == 0).to_csv("blanks.csv", index_label="name")
    for name in "linkage", "cluster -k 2", "kmedoids -k 2":
        assert "--metric precomputed" in refusal(f"{name} {file}")
    heights = command(f"linkage {file} --metric precomputed --method complete").numbers[:, 2]
    assert heights.tolist() == scipy_tree(points, "complete")[:, 2].tolist()


def test_pdist_to_npy_needs_no_memory_for_its_result(command, refusal, monkeypatch):
    np.save("x.npy", X := np.random.default_rng(0).random((4200, 2)))
    monkeypatch.setattr("gpuclust.runtime.limits.available_memory", lambda: 2e7)
    command("pdist x.npy --float32 -o y.npy")
    assert np.allclose(np.load("y.npy"), distance.pdist(X))
    assert np.load("y.npy").dtype == np.float32
    assert "A .npy --output may be larger than memory" in refusal("pdist x.npy -o y.csv")


def test_sparse_rows(command, X):
    sparse.save_npz("s.npz", sparse.csr_array(X := np.where(X > 0, X, 0) + np.eye(12, 3)[::-1]))
    assert np.allclose(command("pdist s.npz --columns 1,3").numbers, distance.pdist(X[:, ::2]))


def test_one_row_is_one_row(command):
    Path("one.csv").write_text("a,b,c\n1,2,3\n")
    assert command("cluster one.csv -k 1").out == "cluster\n1\n"
    assert command("linkage one.csv").out == "left,right,height\n"


@pytest.mark.parametrize("file", ["t.npy", "t.CSV", "t.tsv", "t.mat", "t.parquet"])
def test_a_saved_tree_gives_the_labels_that_the_data_does(command, X, file):
    command(f"linkage x.csv --method ward -o {file}")
    for cut in "--maxclust 3", "--height 1.5,6":
        direct = command(f"cluster x.csv --method ward {cut}").out
        assert command(f"cluster x.csv --tree {file} {cut}").out == direct
    assert direct.startswith("name,height_1.5,height_6\n")
    assert pd.read_csv(io.StringIO(direct))["height_6"].tolist() == [1, 2, 3] * 4


def test_scipys_tree_is_cut_too(command, refusal, X):
    np.save("t.npy", Z := hierarchy.linkage(X, "ward"))
    assert command("cluster --tree t.npy --height 6").numbers.tolist() == [1, 2, 3] * 4
    np.save("t.npy", Z[:-2])
    assert "t.npy is not a whole tree" in refusal("cluster --tree t.npy -k 2")


def test_the_mat_file_has_what_matlabs_dendrogram_takes(command, X):
    command("linkage x.csv -o t.mat")
    saved = scipy_io.loadmat("t.mat")
    assert saved["Z"].dtype == np.float64
    assert np.allclose(saved["Z"], scipy_tree(X, "single"))
    assert [name.rstrip() for name in saved["labels"]] == [f"r{i}" for i in range(12)]


def test_names_stay_text_everywhere(command):
    names = ["=1+1", "@a,b", "-5", "$x^$ <b>", "it's", "007", "NA", "+\x1b"]
    pd.DataFrame({"=n": names, "x": np.arange(8.0) ** 2}).to_csv("n.csv", index=False)
    printed = command("cluster n.csv --names =n -k 2 --plot p.svg").out
    written = pd.read_csv(io.StringIO(printed), dtype=str, keep_default_na=False)["'=n"].tolist()
    assert written == ["'=1+1", "'@a,b", *names[2:7], "'+\x1b"]
    ElementTree.parse("p.svg")
    assert "$x^$" in Path("p.svg").read_text()
    command("pdist n.csv --names =n --square -o d.csv")
    assert not re.search(r'(^|,)"?[=@+]', Path("d.csv").read_text(), re.M)
    command("linkage d.csv --metric precomputed -o t.nwk")
    assert all(name.replace("'", "''") in Path("t.nwk").read_text() for name in names)
    assert "'''=" not in Path("t.nwk").read_text()


def test_kmeans_writes_labels_centres_and_a_plot(command, X):
    command("kmeans x.csv -k 3 -o t.npy --centers c.csv --plot p.png")
    labels, centres = np.load("t.npy"), pd.read_csv("c.csv")
    assert labels.tolist() == labels[:3].tolist() * 4
    assert list(centres) == ["a", "b", "c"]
    assert np.allclose(centres, [X[labels == c].mean(axis=0) for c in (1, 2, 3)])
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
    assert command("kmeans x.npy -k 3 --start c.csv").numbers.tolist() == labels.tolist()


def test_kmedoids_writes_labels_medoids_and_a_plot(command, X):
    printed = command("kmedoids x.csv -k 3 --algorithm pam --medoids m.csv --plot p.pdf")
    assert pd.read_csv(io.StringIO(printed.out))["cluster"].tolist() == [1, 2, 3] * 4
    best = [c + 3 * distance.cdist(X[c::3], X[c::3]).sum(axis=0).argmin() for c in range(3)]
    medoids = pd.read_csv("m.csv")
    assert medoids["row"].tolist() == [row + 1 for row in best]
    assert medoids["name"].tolist() == [f"r{row}" for row in best]
    assert Path("p.pdf").read_bytes().startswith(b"%PDF")


def test_a_pipe_is_read_as_csv(command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"x\n0\n2\n7\n")))
    assert command("pdist -").numbers.tolist() == [2, 7, 5]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("linkage none.csv", "there is no file none.csv"),
        ("linkage x.npy --method wart", "Did you mean 'ward'"),
        ("linkage x.csv --columns a,bb", "no column 'bb'. Did you mean 'b'"),
        ("linkage x.npy --columns 0", "numbered 1 to 3"),
        ("linkage x.npy --skip 1", "--skip does not apply"),
        ("linkage x.npy --drop-rows 1", "--drop-rows applies to tables"),
        ("linkage x.csv --metric gower --bits", "--bits does not go with --metric gower"),
        ("linkage x.npy --type 1=nominal", "--type needs --metric gower"),
        ("linkage x.npy --parameter 3", "--parameter needs --metric"),
        ("linkage x.npy --checkpoint-every 5", "needs --checkpoint"),
        ("cluster -k 2", "needs DATA, or a saved --tree"),
        ("cluster x.npy --cutoff 1", "needs its criterion"),
        ("cluster --tree t.nwk -k 2", "is Newick"),
        ("cluster --tree x.npy -k 2 --method ward", "--method does not go with --tree"),
        ("kmeans x.csv -k 2 --metric gower", "use kmedoids"),
        ("kmeans x.npy -k 13", "13"),
        ("kmeans x.npy -k 2 --metric hamming", "use kmedoids"),
    ],
)
def test_a_wrong_request_gets_its_cause(refusal, X, line, cause):
    assert cause in refusal(line)


@pytest.mark.parametrize(
    ("package", "line"),
    [
        ("h5py", "pdist x.h5"),
        ("matplotlib", "linkage x.npy --plot p.png"),
    ],
)
def test_a_missing_package_is_named(refusal, monkeypatch, X, package, line):
    Path("x.h5").touch()
    monkeypatch.setattr("gpuclust.cli.files.formats.find_spec", lambda name: None)
    assert f"pip install {package}" in refusal(line)


def test_tables_and_trees_need_no_pandas(run_python, X):
    """Its import would take most of the time that the command adds to the library's."""
    pd.DataFrame(X, columns=list("abc")).to_parquet("x.parquet")
    code = """
        import sys
        from gpuclust.cli import main
        for data, tree in ("x.csv", "t.nwk"), ("x.parquet", "t.csv"):
            assert main(["linkage", data, "-o", tree]) == 0
        print({"pandas", "h5py", "matplotlib", "mpi4py"} & set(sys.modules))
    """
    assert run_python(code) == "set()\n"


def test_every_example_in_the_help_and_the_manual_parses(capsys, monkeypatch):
    text = (REPOSITORY / "docs/command.md").read_text("utf-8")
    for name in "linkage", "cluster", "pdist", "kmeans", "kmedoids":
        with pytest.raises(SystemExit):
            main([name, "--help"])
        text += capsys.readouterr().out
    examples = re.findall(
        r"^ *(?:mpiexec -n \d )?gpuclust (\w+ .*)", text.replace("\\\n", ""), re.M
    )
    assert len(examples) > 15
    for name in COMMANDS:
        monkeypatch.setattr(f"gpuclust.cli.{name}.run", lambda _, name=name: name)
    for example in examples:
        words = shlex.split(example, comments=True)
        assert main(words) == words[0]


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("--min-size 2", {"min_size": 2}),
        ("--min-size 3 --select stable", {"min_size": 3, "select": "stable"}),
        ("--max-size 3", {"max_size": 3}),
        ("--min-size 2 -k 2,3", {"min_size": 2, "maxclust": [2, 3]}),
        ("--min-size 12", {"min_size": 12}),
    ],
)
def test_cuts_by_size(command, X, words, options):
    expected = gpuclust.cluster(Z := gpuclust.linkage(X), **options)
    np.save("tree.npy", Z)
    for source in "x.npy", "--tree tree.npy":
        assert np.array_equal(command(f"cluster {source} {words}").numbers, expected)


def test_a_cut_needs_a_place_and_sizes_that_fit(refusal, X):
    assert "--min-size or --max-size" in refusal("cluster x.npy")
    assert "only 12 rows" in refusal("cluster x.npy --min-size 13 --quiet")


def test_a_height_of_zero_is_a_cut_and_one_limit_gives_a_vector(command):
    np.save("x.npy", [[3.0], [1.0], [3.0]])
    command("cluster x.npy --height 0 -o t.npy")
    assert np.load("t.npy").tolist() == [1, 2, 1]
