import subprocess
import sys
from pathlib import Path

from bench.case import measure


def test_the_timer_needs_no_gpuclust_and_so_can_time_a_release():
    program = """
import sys
sys.modules["gpuclust"] = None
from bench.timing import median_seconds
print(median_seconds(sum, [1, 2], warm_up=True)[1])
"""
    root = Path(__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", program], cwd=root).strip() == b"3"


def test_a_case_keeps_the_keywords_of_its_input():
    assert measure("trees", "cophenet from y, 150 rows")["correct"]
