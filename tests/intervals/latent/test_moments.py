import numpy as np
import pytest

from pyintout.intervals.latent.moments import Latent

MOMENTS = np.array([[0.3, 0.2], [0.2, 0.4]])


@pytest.mark.parametrize(
    ("param", "case"),
    [([0.1], "U_id_symmetric"), ([0.1, 0.2], "U_id"), ([MOMENTS, np.diag([0.1, 0.2])], "General")],
)
def test_latent_param_shape_determines_case(param, case):
    latent = Latent.from_param(param, None, None, 2)
    assert latent.case == case
    np.testing.assert_array_equal(latent.param, param)


def test_accepts_matrices_that_are_feasible_pair_by_pair():
    moments = np.array([[1, 0.9, 0.5], [0.9, 1, 0.9], [0.5, 0.9, 1]]) / 3
    assert np.linalg.eigvalsh(moments)[0] < 0
    assert Latent.from_param([moments, np.zeros((3, 3))], None, "KDE", 3).dist == "KDE"


@pytest.mark.parametrize(
    ("param", "case", "message"),
    [
        ([0.3], None, "no distribution on"),
        ([-0.1], None, "no distribution on"),
        ([0.01, 0.5], None, "no distribution on"),
        ([np.nan], None, "missing or infinite"),
        ([0.1, 0.2], "U_id_symmetric", r"must be \[delta\]"),
        ([0.1], "General", "two p × p matrices"),
        ([MOMENTS, MOMENTS], None, "Psi diagonal"),
        ([np.triu(MOMENTS), np.zeros((2, 2))], None, "symmetric"),
        ([0.5 - 0.4 * np.eye(2), np.zeros((2, 2))], None, "exceeds the product"),
        ([0.1], "general", "latent_case must be one of"),
    ],
)
def test_rejects_invalid_arguments(param, case, message):
    with pytest.raises(ValueError, match=message):
        Latent.from_param(param, case, None, 2)
