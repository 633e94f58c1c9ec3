import pytest


def pytest_itemcollected(item):
    """Centroid and median trees are seldom monotonic. `pytest.warns` still hears of it."""
    item.add_marker(pytest.mark.filterwarnings("ignore:the tree is not monotonic"))
