import re

from gpuclust.cli import main


def test_demo_finds_the_planted_groups_and_times_both_runs(capsys):
    assert main(["demo", "--rows", "4000", "--device", "cpu"]) == 0
    printed = capsys.readouterr().out
    sizes = [int(size) for size in re.search("Cluster sizes: (.*)", printed)[1].split()]
    assert (len(sizes), sum(sizes)) == (8, 4000)
    assert float(re.search(r"main group: ([\d.]+)%", printed)[1]) > 99
    assert len(re.findall(r"run: +\d+\.\d\d s", printed)) == 2


def test_demo_needs_a_row_for_each_group(capsys):
    assert main(["demo", "--rows", "7"]) == 1
    assert "--rows must be at least 8" in capsys.readouterr().err
