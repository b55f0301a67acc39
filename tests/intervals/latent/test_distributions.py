"""Latent moments against independent integration of SciPy's own distributions."""

from itertools import combinations

import numpy as np
import pytest
from scipy import integrate, special, stats

import pyintout as po

# Per distribution: the arguments, an independent quantile function, and its non-smooth point.
TNORM = stats.truncnorm(-3, 3, scale=1 / 3)
CASES = {
    "Unif": (("Unif", 0, 1, 1), lambda t: 2 * t - 1, 0.5),
    "InvTri": (("InvTri", 0, 1, 1), lambda t: np.sign(t - 0.5) * abs(2 * t - 1) ** 0.5, 0.5),
    "TNorm": (("TNorm", 0, 1, 1), TNORM.ppf, 0.5),
    "Degenerated": (("Degenerated", 0, 1, 1), np.zeros_like, 0.5),
    **{
        f"Triang({m})": (("Triang", m, 1, 1), stats.triang((m + 1) / 2, -1, 2).ppf, (m + 1) / 2)
        for m in (-1, 0, 0.3, 0.999)
    },
    **{
        f"Beta({a}, {b})": (("Beta", 0, a, b), stats.beta(a, b, -1, 2).ppf, b / (a + b))
        for a, b in [(2, 5), (0.5, 0.5), (0.02, 0.05), (300, 40)]
    },
}


def integrate_product(first, second, kinks):
    """Integrate the product of two quantile functions."""
    edges = np.unique([0, *kinks, 1])
    x = np.linspace(-3, 3, 1201)
    # The double-exponential rule shares nothing with the product's Gauss–Legendre pieces.
    share = special.expit(np.pi * np.sinh(x))
    density = np.pi * np.cosh(x) * share * (1 - share)
    widths = np.diff(edges)[:, None]
    t = edges[:-1, None] + widths * share
    return integrate.trapezoid(first(t) * second(t) * widths * density, x).sum()


@pytest.fixture(scope="module")
def mixed():
    arguments = map(list, zip(*(case[0] for case in CASES.values()), strict=True))
    return po.get_latent_param("General", *arguments).latent_param


def test_cross_moments_match_quadrature(mixed):
    for (j, first), (k, second) in combinations(enumerate(CASES.values()), 2):
        expected = integrate_product(first[1], second[1], [first[2], second[2]])
        assert mixed[0][j, k] == pytest.approx(expected, abs=1e-11), (first[0], second[0])
    np.testing.assert_array_equal(mixed[0], mixed[0].T)


@pytest.mark.parametrize("name", CASES)
def test_marginal_moments_agree_across_latent_cases(name, mixed):
    arguments, quantile, kink = CASES[name]
    mean, square = (
        integrate_product(quantile, np.ones_like, [kink]),
        integrate_product(quantile, quantile, [kink]),
    )
    j = list(CASES).index(name)
    assert (mixed[0][j, j], mixed[1][j, j]) == pytest.approx((square, mean), abs=1e-11)
    identical = po.get_latent_param("U_id", *arguments).latent_param
    assert identical == pytest.approx([square / 4, mean], abs=1e-11)
    if abs(mean) < 1e-11:
        assert po.get_latent_param("U_id_symmetric", *arguments).latent_param == identical[:1]
    else:
        with pytest.raises(ValueError, match=r"needs a symmetric distribution.*'U_id'"):
            po.get_latent_param("U_id_symmetric", *arguments)


@pytest.mark.parametrize(("a", "b", "right"), [(1, 1, 1 / 3), (2, 5, 2 / 7), (0.5, 0.5, 0.5)])
def test_beta_second_moment_where_r_is_wrong(a, b, right):
    delta = po.get_latent_param("U_id", "Beta", 0, a, b).latent_param[0]
    assert 4 * delta == pytest.approx(right)


@pytest.mark.parametrize(
    ("modes", "right"), [((0.5, 0.5), 0.2083), ((-0.5, 0.3), 0.1554), ((-1, 1), 0.0959)]
)
def test_triangular_cross_moment_where_r_is_wrong(modes, right):
    moments = po.get_latent_param("General", "Triang", modes).latent_param[0]
    assert moments[0, 1] == pytest.approx(right, abs=5e-5)
