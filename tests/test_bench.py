import subprocess
import sys
from pathlib import Path


def test_the_timer_needs_no_gpuclust_and_so_can_time_a_release():
    program = """
import sys
sys.modules["gpuclust"] = None
from bench.timing import median_seconds
print(median_seconds(sum, [1, 2], warm_up=True)[1])
"""
    root = Path(__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", program], cwd=root).strip() == b"3"
