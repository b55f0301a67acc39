import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest

import pyintout as po


@pytest.fixture(autouse=True)
def agg_backend():
    mpl.use("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def cars():
    return po.datasets.load_cars()


@pytest.fixture(scope="session")
def result(cars):
    """Flags MercedesClasseS and MercedesSL."""
    return po.explain(cars.int_data, cutoff_lvl=0.9)
