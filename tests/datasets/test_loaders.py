from importlib import resources

import numpy as np

import pyintout as po


def test_creditcard_bounds_equal_microdata_extremes():
    cards = po.datasets.load_creditcard()
    highest = cards.microdata.groupby(["Name", "Month"]).max()
    highest.index = [f"{name}_{month}" for name, month in highest.index]
    np.testing.assert_allclose(cards.int_data.upper, highest.loc[cards.int_data.index])
    assert np.array_equal(po.int_data(cards.centers_ranges).ranges, cards.int_data.ranges)
    assert cards.int_data.latent_param == [1 / 24]


def test_load_cars_takes_logarithm_of_price():
    cars = po.datasets.load_cars()
    np.testing.assert_allclose(np.exp(cars.int_data.lower["lnPrice"]), cars.microdata["LB_Price"])
    assert cars.microdata["class"].nunique() == 4


def test_load_entrecampos_returns_published_tables():
    air = po.datasets.load_entrecampos()
    assert (air.microdata_raw.shape, air.min_max.shape) == ((26304, 11), (1096, 17))
    assert "Benzene" not in air.microdata_transformed
    np.testing.assert_allclose(
        10 ** air.microdata_transformed["Ozone"], air.microdata_raw["Ozone"] + 1
    )
    assert (air.int_data.index[0], air.int_data.latent_case) == ("2019-01-01", "General")
    assert np.count_nonzero(air.int_data.range_values == 0) == 81


def test_package_includes_data_license():
    notice = resources.files("pyintout.datasets") / "data" / "NOTICE.md"
    assert "Catarina P. Loureiro" in notice.read_text(encoding="utf-8")
