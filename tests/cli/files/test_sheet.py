import numpy as np
import pandas as pd
import pytest

BITS = [[1, 1, 0, 0], [1, 1, 1, 0], [0, 0, 1, 1]]
TEXT = "id,fp\nm1,1100\nm2,1110\nm3,0011\n"


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("width", [4, 2048])
def test_a_metric_for_bits_takes_each_digit_as_a_column(read, name, width):
    bits = np.random.default_rng(0).integers(0, 2, (300, width))
    bits[:, 0] = 1  # so that each would also be a number
    frame = pd.DataFrame({"fp": ["".join(map(str, row)) for row in bits]})
    frame.to_csv(name) if name == "t.csv" else frame.to_parquet(name)
    assert read(name, compares_bits=True).X.values.tolist() == bits.tolist()


@pytest.mark.parametrize("is_mixed", [False, True])
def test_other_metrics_need_an_option(read, is_mixed):
    with pytest.raises(ValueError, match=r"column 'fp' may hold strings of bits.*--no-bits"):
        read("t.csv", TEXT, names="id", is_mixed=is_mixed)
    assert read("t.csv", bits=True).X.values.tolist() == BITS
    assert read("t.csv", bits=False).X.values.tolist() == [[1100], [1110], [11]]


def test_bits_among_other_columns(read):
    text = "a,fp\n1,1100\n0,1110\n1,0011\n"
    expected = np.c_[[1, 0, 1], BITS].tolist()
    assert read("t.csv", text, compares_bits=True).X.values.tolist() == expected
    with pytest.raises(ValueError, match="--bits"):
        read("t.csv", text.replace("0011", "1011"), compares_bits=True)


@pytest.mark.parametrize("cell", ["11", "0021", ""])
def test_a_damaged_string_is_not_taken_for_a_number(read, cell):
    with pytest.raises(
        ValueError, match=f"line 4, column 'fp': '{cell}' is not a string of 4 bits"
    ):
        read("t.csv", TEXT.replace("0011", cell), compares_bits=True)


def test_strings_of_other_digits_are_not_compared_as_one_number(read):
    with pytest.raises(ValueError, match="'0120' is not a string of 4 bits"):
        read("t.csv", "id,genotype\nm1,0120\nm2,2120\nm3,1121\n", compares_bits=True)


def test_numbers_that_happen_to_have_those_digits_stay_numbers(read):
    assert read("t.csv", "a,b\n10,0\n11,100000000\n").X.values.tolist() == [[10, 0], [11, 1e8]]
    counts = read("t.csv", "a,b\n10,1\n0,11\n1,3\n", compares_bits=True)
    assert counts.X.values.tolist() == [[10, 1], [0, 11], [1, 3]]
