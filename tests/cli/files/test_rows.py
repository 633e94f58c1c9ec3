import re
import shlex

import numpy as np
import pytest

GENES = "g1,0.5,1.5\ng2,2.5,0.25\ng3,3,4.25\n"
VALUES = [[0.5, 1.5], [2.5, 0.25], [3, 4.25]]
MANY = "".join(f"{k}.5,{k}.25\n" for k in range(40))


@pytest.mark.parametrize("is_mixed", [False, True])
@pytest.mark.parametrize(
    ("text", "line", "word"),
    [
        (f"gene,s,t\nEWEIGHT,1,1\n{GENES}", 2, "EWEIGHT"),
        (f"gene,s,t\nTime (h),0.5,24\n{GENES}", 2, "Time (h)"),
        (f"gene,s,t\ngroup,1,1\n{GENES}", 2, "group"),
        (f"gene,s,t\n,2019,2020\n{GENES}", 2, ""),
        (f"gene,s,s\nmg,10,20\n{GENES}", 2, "mg"),
        (f"gene,s,t\nTotal,6,6\n{GENES}", 2, "Total"),
        (f"gene,s,t\n{GENES}Mean,2,2\n", 5, "Mean"),
    ],
)
def test_a_row_that_is_no_observation_needs_an_option(read, text, line, word, is_mixed):
    advice = re.escape(f"Add {shlex.quote(word)} to --drop-rows")
    with pytest.raises(ValueError, match=f"line {line} .*{advice}"):
        read("t.csv", text, names="gene", is_mixed=is_mixed)
    found = read("t.csv", drop_rows=word)
    assert (found.X.values.tolist(), found.names.to_pylist()) == (VALUES, ["g1", "g2", "g3"])
    assert f"dropped 1 row(s): line {line}" in found.notes
    assert read("t.csv", names="gene", keep_rows=word, is_mixed=is_mixed).X.shape == (4, 2)


def test_each_stray_row_is_refused_until_it_is_named(read):
    text = "YORF\tGWEIGHT\tt0\tt1\nEWEIGHT\t\t1\t1\nEORDER\t\t1\t2\ng1\t1\t0.5\t2\ng2\t1\t3\t0.1\n"
    for options in {"names": "YORF", "exclude": "GWEIGHT"}, {"columns": "t0:"}:
        with pytest.raises(ValueError, match=r"line 2 .*EWEIGHT to --drop-rows"):
            read("t.txt", text, **options)
        with pytest.raises(ValueError, match=r"line 3 .*EORDER to --drop-rows"):
            read("t.txt", drop_rows="eweight", **options)
        found = read("t.txt", drop_rows="EWEIGHT,2", **options)
        assert found.X.values.tolist() == [[0.5, 2], [3, 0.1]]


@pytest.mark.parametrize(
    ("text", "is_mixed", "row"),
    [
        (f"s,t\n400,410\n{MANY}", False, 1),
        (f"s,t\ncm,kg\n{MANY}", False, 1),
        ("s,t\ncolour,size\n" + "red,S\nblue,L\n" * 20, True, 1),
        ("s,t\n" + "red,S\nblue,L\n" * 10 + "s,t\n" + "red,S\nblue,L\n" * 10, True, 21),
    ],
    ids=["numbers", "units", "categories", "repeated"],
)
def test_a_second_header_above_rows_without_names(read, text, is_mixed, row):
    with pytest.raises(ValueError, match=f"line {row + 1}.*--drop-rows"):
        read("t.csv", text, header=True, is_mixed=is_mixed)
    assert read("t.csv", header=True, drop_rows=str(row), is_mixed=is_mixed).X.shape == (40, 2)


@pytest.mark.parametrize(
    "text",
    [f"s,t\n0,0\n{MANY}", f"n,s,t\nday 1,1,2\n{GENES}", f"n,s,t\n{GENES}Total,7,1\n"],
    ids=["origin", "day", "a firm called Total"],
)
def test_observations_are_kept(read, text):
    assert read("t.csv", text).X.shape == (text.count("\n") - 1, 2)


def test_rows_go_by_name_before_number_and_keep_their_lines(read):
    text = "id,x\n3,0.5\n1,1.5\n2,oops\n"
    assert np.ravel(read("t.csv", text, names="id", drop_rows="2").X.values).tolist() == [0.5, 1.5]
    with pytest.raises(ValueError, match="line 4, column 'x'"):
        read("t.csv", names="id", drop_rows="3")
    with pytest.raises(ValueError, match="--drop-rows: there is no row 'ash'"):
        read("t.csv", drop_rows="ash")


def test_a_misspelt_row_gets_the_nearest_name(read):
    with pytest.raises(ValueError, match=r"no row 'Totl'\. Did you mean 'Total'"):
        read("t.csv", f"gene,s,t\n{GENES}Total,6,6\n", drop_rows="Totl")
