"""The hierarchy tests that ship inside SciPy, run where they are."""

import re


def test_scipys_own_tests_pass(run_python):
    report = run_python(
        """
        import pytest
        plugins = ["-p", "tests.hierarchy.scipy_suite", "-p", "no:cacheprovider"]
        suite = ["--pyargs", "scipy.cluster.hierarchy.tests.test_hierarchy"]
        raise SystemExit(pytest.main(["-q", "--tb=short", *plugins, *suite]))
        """,
        SCIPY_ARRAY_API=None,
    )
    assert int(re.search(r"(\d+) passed", report)[1]) > 100, report
