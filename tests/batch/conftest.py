import pytest


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.filterwarnings("ignore:the tree is not monotonic"))
    item.add_marker(pytest.mark.filterwarnings("ignore:.* linkage assumes Euclidean"))
