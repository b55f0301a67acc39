"""The plots accept Polars and Arrow tables and columns."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pyintout as po
from pyintout import plots
from tests.plots.inspection import (
    get_annotations,
    get_legend_labels,
    get_points,
    get_scatter_layers,
    get_strings,
)

COLUMN_TYPES = [pl.Series, pa.array, lambda values: pa.chunked_array([values])]


@pytest.mark.parametrize("make_table", [pl.DataFrame, pa.table])
def test_tables_keep_their_column_names(make_table, cars):
    table = make_table({"a": [1.0, 4.0], "b": [4.0, 5.0]})
    assert get_legend_labels(plots.plot_bar_int_shapley(table))[:2] == ["a", "b"]
    assert get_strings(plots.plot_radar_int_shapley(table).texts) == ["a", "b"]
    assert get_strings(plots.plot_beeswarm_int_shapley(table).get_xticklabels()) == ["a", "b"]
    for plot in (plots.plot_tile_int_shapley, plots.plot_int_shapley_inter):
        assert get_strings(plot(table).get_yticklabels()) == ["a", "b"]
    correlations = po.int_cor(cars.int_data)
    reversed_table = make_table(correlations.iloc[::-1, ::-1].to_dict("list"))
    ax = plots.plot_pairs_int(cars.int_data, corr=reversed_table)
    assert get_strings(ax.texts) == get_strings(
        plots.plot_pairs_int(cars.int_data, corr=correlations).texts
    )


@pytest.mark.parametrize("make_column", COLUMN_TYPES)
def test_columns_are_accepted_for_every_per_row_argument(make_column):
    ax = plots.plot_interval_dist(
        make_column([3.0, 1.0, 2.0]),
        obs_names=make_column(["c", "a", "b"]),
        color_class=make_column(["high", "low", "low"]),
        palette=make_column(["red", "blue"]),
        label_obs=make_column(["c"]),
    )
    np.testing.assert_array_equal(get_points(ax), [[0, 1], [1, 2], [2, 3]])
    assert get_legend_labels(ax) == ["high", "low"]
    assert get_annotations(ax) == {"c": (2, 3)}


@pytest.mark.parametrize("make_column", COLUMN_TYPES)
def test_columns_are_aligned_by_position_with_integer_labels(make_column):
    mask = make_column([True, False, False])
    distance = pd.Series([9.0, 1.0, 2.0], [2, 0, 1])
    ax = plots.plot_interval_dist(distance, color_class=mask, label_obs=mask)
    assert get_annotations(ax) == {"2": (2, 9)}
    assert get_scatter_layers(ax)[-1].get_offsets().tolist() == [[2, 9]]
