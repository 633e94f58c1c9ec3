import pytest
from matplotlib.figure import Figure


@pytest.fixture
def ax():
    return Figure(figsize=(8, 4)).subplots()
