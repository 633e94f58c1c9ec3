import json

import numpy as np
import pytest


@pytest.fixture(scope="session")
def lecture(reference_folder):
    """R's results on USArrests, "scaled" and "unscaled", each with its rows as "X"."""
    folder = reference_folder / "r"
    results = json.loads((folder / "lecture.json").read_text("utf-8"))
    X = np.loadtxt(folder / results["csv"], delimiter=",", skiprows=1, usecols=(1, 2, 3, 4))
    results["unscaled"]["X"] = X
    results["scaled"]["X"] = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    return results
