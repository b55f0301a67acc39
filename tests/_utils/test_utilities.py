import sys
import time

import numpy as np
import pandas as pd
import pytest

from pyintout._utils.arrays import to_float_array
from pyintout._utils.labels import align_vector
from pyintout._utils.messages import format_cell, format_interval, format_label, format_labels
from pyintout._utils.optional_dependencies import import_optional
from pyintout._utils.threads import map_in_threads
from pyintout.exceptions import InputError
from tests.subprocesses import run_python


def test_importing_the_package_loads_no_heavy_library():
    loaded = run_python("import sys, pyintout; print(*sys.modules)").split()
    heavy = {"numba", "matplotlib", "sklearn", "rpy2", "scipy.stats", "dask", "rdata", "jinja2"}
    assert "pyintout" in loaded
    assert not heavy.intersection(loaded)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the limit")
def test_a_memory_limit_raises_too_large_error():
    output = run_python(
        "import resource, psutil, numpy as np, pyintout as po\n"
        "data = po.int_data(np.zeros((20000, 2)))\n"
        "cap = psutil.Process().memory_info().vms + 10**9\n"
        "resource.setrlimit(resource.RLIMIT_AS, (cap, cap))\n"
        "try: po.imah_dist_pairs(data, cov=[[1]])\n"
        "except po.TooLargeError as error: print(error)"
    )
    assert "a matrix of 20,000 × 20,000 distances needs 3.20 GB" in output


def test_a_missing_extra_is_named():
    with pytest.raises(ModuleNotFoundError, match=r'pip install "\.\[excel\]"'):
        import_optional("a_module_that_is_not_installed", "excel")


def test_an_error_in_one_thread_cancels_the_pending_tasks():
    started_tasks = []

    def run_task(task):
        started_tasks.append(task)
        time.sleep(0.001)
        return 1 / task

    with pytest.raises(ZeroDivisionError):
        map_in_threads(run_task, range(10000), 2)
    assert len(started_tasks) < 10000


@pytest.mark.parametrize("values", [[1j], ["x"], pd.Series(pd.to_datetime(["2020-01-01"]))])
def test_only_real_numbers_become_floats(values):
    with pytest.raises(TypeError, match="weights must contain only real numbers"):
        to_float_array(values, "weights")


@pytest.mark.parametrize(
    "values", [np.ma.array([1, 2], mask=[0, 1]), pd.Series([1, None], dtype="Int64")]
)
def test_masked_and_nullable_values_become_nan(values):
    np.testing.assert_array_equal(to_float_array(values, "x"), [1, np.nan])


def test_format_labels_omits_midnight_and_numpy_type_names():
    labels = [pd.Timestamp("2031-05-21"), ("a", np.int64(1), pd.Timestamp("2031-05-21 08:00")), 3]
    assert format_labels(labels, 2) == "'2031-05-21', ('a', 1, '2031-05-21 08:00:00') and 1 more"


def test_align_vector_names_extra_labels():
    values = pd.Series([1.0, 2.0, 3.0], ["a", "extra", "b"])
    with pytest.raises(InputError, match="has 3 entries; expected 2, without 'extra'"):
        align_vector(values, pd.Index(["a", "b"]), "mean_c")


def test_format_label_changes_text_only_if_unquoted():
    midnight = pd.Timestamp("2031-05-21", tz="Europe/Berlin")
    assert format_label((" a\tb", midnight)) == "a b, 2031-05-21"
    assert format_label((" a\tb", midnight), quote=True) == "(' a\tb', '2031-05-21 00:00:00+02:00')"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (-0.0, "0"),
        (1234567.8, "1234568"),
        (1e20, "1e+20"),
        (pd.NA, ""),
        (pd.Interval(1, 2.5), "[1, 2.5]"),
    ],
)
def test_format_cell(value, expected):
    assert format_cell(value) == expected


def test_format_interval():
    assert format_interval(1234.567, 2345.678, scale=10) == "[1234.6, 2345.7]"
    assert [format_interval(1.0, 1.0, collapse=x) for x in (True, False)] == ["1", "[1, 1]"]
    assert format_interval(float("nan"), float("nan"), scale=1) == ""
