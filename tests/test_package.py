import pytest

import gpuclust

OPTIONAL = {"cupy", "matplotlib", "pandas", "sklearn", "mpi4py"}


def test_importing_loads_nothing_heavy(run_python):
    loaded = run_python("import gpuclust, sys; print(*sys.modules)").split()
    assert not {*OPTIONAL, "numba"} & set(loaded)


def test_clustering_loads_no_optional_package(run_python):
    code = """
        import gpuclust, sys
        gpuclust.cluster(gpuclust.linkage([[0], [1], [5]], device="cpu"), maxclust=2)
        print(*sys.modules)
    """
    assert not OPTIONAL & set(run_python(code).split())


@pytest.mark.parametrize("name", gpuclust.__all__)
def test_each_public_name_is_listed_and_documented(name):
    assert name in dir(gpuclust)
    assert getattr(gpuclust, name).__doc__


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'linkge'"):
        _ = gpuclust.linkge
