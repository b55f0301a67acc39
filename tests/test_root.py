import inspect

import pytest

import pyintout as po
from tests.subprocesses import run_python


def test_help_works_without_scikit_learn():
    code = "import sys; sys.modules['sklearn'] = None; import pyintout; help(pyintout)"
    assert "outliers_ranking" in run_python(code)


def test_explain_loads_no_heavy_library():
    code = (
        "import sys, pyintout as po; po.explain(po.datasets.load_cars().int_data).to_frame();"
        "print(*sys.modules)"
    )
    heavy_modules = {"numba", "matplotlib", "sklearn", "rpy2", "scipy.stats", "dask", "polars"}
    assert heavy_modules.isdisjoint(run_python(code).split())


@pytest.mark.parametrize("name", [name for name in po.__all__ if callable(getattr(po, name))])
def test_public_signatures_can_be_inspected(name):
    # An unquoted pd.Series[...] annotation raises TypeError here, and in a notebook's help.
    value = getattr(po, name)
    if inspect.isfunction(value):
        functions = [value]
    else:
        inspect.get_annotations(value)
        functions = [method for _, method in inspect.getmembers(value, inspect.isfunction)]
    for function in functions:
        assert isinstance(inspect.signature(function), inspect.Signature)
