import numpy as np
import pytest

from gpuclust import linkage, to_newick
from gpuclust.cli.files.dataset import read_numbers
from gpuclust.cli.files.writing import Result, write_result, write_tree
from gpuclust.inputs.arrow import from_texts


@pytest.mark.parametrize("name", ["v.csv", "v.tsv"])
def test_numbers_survive_text_to_the_last_bit(tmp_path, name):
    values = np.random.default_rng(0).integers(0, 0x7FF0 << 48, 5000).view(np.float64)
    values = np.r_[values, -values, 5e-324, 2.2250738585072011e-308, 1e23, 0.1 + 0.2, -0.0]
    write_result(tmp_path / name, Result({}, lambda: [("v", values)]))
    by_python = np.array([float(word) for word in (tmp_path / name).read_text().split()[1:]])
    assert by_python.tobytes() == read_numbers(tmp_path / name).tobytes() == values.tobytes()


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize(("n", "method"), [(1, "ward"), (2, "ward"), (99, "ward"), (99, "single")])
def test_the_newick_file_is_to_newicks_text(tmp_path, n, method, is_named):
    Z = linkage(np.random.default_rng(n).random((n, 2)), method, "euclidean")
    names = [f"{i}" + ["", "'s (b)", "_é,", "\n"][i % 4] for i in range(n)] if is_named else None
    write_tree(tmp_path / "t.nwk", Z, from_texts(names) if names else None)
    written = (tmp_path / "t.nwk").read_text("utf-8")
    assert written == to_newick(Z, names) + "\n"
