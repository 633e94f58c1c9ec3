import inspect
import pkgutil
import re
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import pytest

import gpuclust
from gpuclust.agglomerate.methods import METHODS
from gpuclust.metrics.registry import METRICS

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


def public_objects():
    for module in gpuclust, gpuclust.plot, gpuclust.hierarchy, gpuclust.distance, gpuclust.sklearn:
        found = (getattr(module, name) for name in module.__all__)
        yield from ((module, each) for each in found if each.__module__.startswith("gpuclust"))


def untyped(function_or_record):
    """Its parameters, result and fields that are Any or have no type, but for SciPy's **kwargs."""
    hints = get_type_hints(function_or_record)
    names = list(hints)
    if inspect.isfunction(function_or_record):
        names = ["return", *inspect.signature(function_or_record).parameters]
    kinds = {name: hints.get(name, Any) for name in names if name not in ("self", "kwargs")}
    return [name for name, kind in kinds.items() if Any in (kind, *union_members(kind))]


def union_members(kind):
    return get_args(kind) if get_origin(kind) in (Union, UnionType) else ()


def test_public_signatures_and_records_have_real_types():
    checked = [each for _, each in public_objects()]
    for cls in list(filter(inspect.isclass, checked)):
        checked += [
            method
            for name, method in inspect.getmembers(cls, inspect.isfunction)
            if method.__module__.startswith("gpuclust") and not re.match("_(?!_init__)", name)
        ]
    assert {each.__qualname__: names for each in checked if (names := untyped(each))} == {}


def test_a_missing_type_is_caught():
    def function(a, b: Any, c: Any | None, d: list[Any]) -> Any: ...

    assert untyped(function) == ["return", "a", "b", "c"]


def test_see_also_names_what_exists():
    for module, each in public_objects():
        section = re.search(r"See Also\n-+\n(.*?)\n\n", inspect.getdoc(each), re.S)
        assert section or module is not gpuclust or inspect.isclass(each), each
        for name in section[1].split() if section else ():
            assert pkgutil.resolve_name(name if "." in name else f"{module.__name__}.{name}")


def test_help_defines_every_method():
    rows = re.findall(r'^ *\| (".*?\|.*?)\| \w', gpuclust.linkage.__doc__, re.M)
    assert [re.findall('"(.*?)"', row) for row in rows] == [m.names.split() for m in METHODS]


def test_help_lists_every_metric():
    entry = re.search(r"metric : .*?parameter :", gpuclust.pdist.__doc__, re.S)[0]
    assert set(re.findall(r'"(\w+)"', entry)) == {metric.name for metric in METRICS}
