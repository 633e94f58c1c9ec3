from pathlib import Path

import pandas as pd
import pytest


def test_a_folders_parts_are_joined_in_counting_order(read):
    Path("parts/_temporary").mkdir(parents=True)
    for k in range(12):  # the first holds whole numbers, which must not round the others
        pd.DataFrame({"x": [k / 2 if k else 0]}, [f"r{k}"]).to_parquet(f"parts/part.{k}.parquet")
    pd.DataFrame({"x": [99]}).to_parquet("parts/_temporary/part.0.parquet")
    Path("parts/_SUCCESS").touch()
    found = read("parts")
    assert found.X.values.ravel().tolist() == [k / 2 for k in range(12)]
    assert found.names.to_pylist() == [f"r{k}" for k in range(12)]


def test_a_partition_is_a_column(read):
    frame = pd.DataFrame({"x": [0.5, 1.5, 2.5], "year": [9, 10, 9]})
    frame.to_parquet("t.parquet", partition_cols=["year"])
    assert read("t.parquet").X.values.tolist() == [[0.5, 9], [2.5, 9], [1.5, 10]]


def test_a_folder_that_is_not_one_table_is_refused(read):
    Path("parts").mkdir()
    with pytest.raises(ValueError, match=r"holds no \.parquet files"):
        read("parts")
    pd.DataFrame({"x": [0.5]}).to_parquet("parts/a.parquet")
    pd.DataFrame({"x": [0.5], "y": 1}).to_parquet("parts/b.parquet")
    with pytest.raises(ValueError, match=r"only one of .* has the column 'y'"):
        read("parts")
    Path("parts/b.parquet").write_bytes(b"PAR1")
    with pytest.raises(ValueError, match=r"parts: b\.parquet: cannot be read"):
        read("parts")
    Path("parts/_delta_log").mkdir()
    with pytest.raises(ValueError, match="deleted rows"):
        read("parts")
