"""The creditcard analysis, stage by stage, through pytest-regressions.

The baseline is written from R's fixture into a temporary directory for each test, so no option of
pytest-regressions can overwrite R's result.
"""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from pyintout.parity.arguments import convert_arguments
from pyintout.parity.calls import RCall
from pyintout.parity.comparison import TOLERANCE
from pyintout.parity.fields import pair_fields
from pyintout.parity.replay import replay_call
from r_reference import fixtures
from r_reference.cases import GROUPS


@pytest.fixture
def check_against_r(num_regression, tmp_path, request, monkeypatch):
    # With these set, pytest-regressions would use our result as the baseline, and pass.
    for option in ("force_regen", "regen_all"):
        monkeypatch.setattr(request.config.option, option, False)

    def check_field(name, expected, actual):
        expected, actual = (
            np.asarray(values, dtype=float).ravel() for values in (expected, actual)
        )
        baseline = tmp_path / "r.csv"
        pd.DataFrame({name: expected}).to_csv(baseline, float_format="%.17g")
        tolerance = {"rtol": 0, "atol": TOLERANCE * np.abs(expected).max()}
        num_regression.check({name: actual}, fullpath=baseline, default_tolerance=tolerance)

    return check_field


@pytest.mark.parametrize("stage", [case.name for case in GROUPS["creditcard"]])
def test_stage(stage, check_against_r):
    call = RCall.from_record(fixtures.load_record("creditcard", stage))
    fields = list(pair_fields(call.value, replay_call(call, convert_arguments(call))))
    numbers = [x for x in fields if x[2].values.size and x[2].values.dtype.kind in "bif"]
    assert numbers
    for name, expected, actual in numbers:
        check_against_r(name, expected.values, actual.values)


def test_a_wrong_result_fails(check_against_r):
    with pytest.raises(AssertionError, match="not sufficiently close"):
        check_against_r("value", [1.0, 2.0], [1.0, 2.0 + 1e-8])


def test_a_wrong_result_fails_despite_the_regeneration_options():
    test = f"{__file__}::test_a_wrong_result_fails"
    options = ["--force-regen", "--regen-all", "-q", "-p", "no:cacheprovider"]
    run = subprocess.run([sys.executable, "-m", "pytest", test, *options], capture_output=True)
    assert run.returncode == 0, run.stdout.decode()
