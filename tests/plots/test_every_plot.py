"""Properties that all plots share."""

import subprocess
import sys
from functools import cache
from itertools import combinations

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

import pyintout as po
from pyintout import plots
from pyintout._utils.messages import format_label
from pyintout.plots.text import get_text_properties

NAMES = [name for name in plots.__all__ if name.islower()]
LABELS = ["A very long label that goes on and on, number {}", r"$\nope_{}$", "_Größe µg/m³ Я{}"]


@cache
def make_results(n, p):
    rng, fitted = np.random.default_rng(0), max(n, 50)
    centers = rng.normal(size=(fitted, p)) + rng.normal(size=(fitted, 1))
    centers[:3, 0] += 8
    data = po.int_data(
        np.hstack([centers, rng.uniform(size=(fitted, p))]),
        "AllCen_AllRng",
        var_names=[LABELS[j % 3].format(j) for j in range(p)],
        obs_names=[LABELS[i % 3].format(i) for i in range(fitted)],
    )
    ranking = po.outliers_ranking(data.tail(9), data.head(min(n, 1000)))
    return po.explain(data.head(n), fit=po.imcd(data)), ranking


def draw_plot(name, n, p, **options):
    explanation, ranking = make_results(n, p)
    if name == "plot_dist_dist":
        return plots.plot_dist_dist(explanation.distance / 2, rob_dist=explanation, **options)
    if name == "plot_timeline":
        data = po.int_data(explanation.data, obs_names=pd.date_range("2024-01-01", periods=n))
        explanation = po.explain(data, fit=explanation.fit)
    is_ranking = name in ("plot_scores", "plot_dendrogram")
    return getattr(plots, name)(ranking if is_ranking else explanation, **options)


def get_text_boxes(figure, monkeypatch):
    """Return the bounding box of each text that is rendered."""
    boxes, draw_text = {}, RendererAgg.draw_text
    texts = []

    def record_text(self, renderer, draw=Text.draw):
        texts.append(self)
        draw(self, renderer)

    def record_glyphs(self, *args, **kwargs):
        assert not kwargs["ismath"], texts[-1]
        boxes[texts[-1]] = Text.get_window_extent(texts[-1], self)
        draw_text(self, *args, **kwargs)

    monkeypatch.setattr(Text, "draw", record_text)
    monkeypatch.setattr(RendererAgg, "draw_text", record_glyphs)
    figure.canvas.draw()
    return boxes


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("n", "p"), [(1, 2), (1_000, 30)])
@pytest.mark.parametrize("name", NAMES)
def test_labels_are_literal_unclipped_and_do_not_overlap(name, n, p, monkeypatch):
    figure = draw_plot(name, n, p).figure
    boxes = get_text_boxes(figure, monkeypatch)
    figure_box = figure.bbox.padded(1)
    assert [x for x, box in boxes.items() if figure_box.count_contains(box.corners()) < 4] == []
    # The bounding box of a rotated text is much larger than the text.
    axis_aligned = {
        x: box.padded(-1).extents for x, box in boxes.items() if x.get_rotation() % 90 == 0
    }
    overlaps = [
        (first, second)
        for (first, a), (second, b) in combinations(axis_aligned.items(), 2)
        if a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
    ]
    assert overlaps == []


@pytest.mark.parametrize("name", NAMES)
def test_plot_draws_on_ax_without_changing_global_state(name, monkeypatch):
    monkeypatch.setattr(plt, "show", pytest.fail)
    ax = Figure().add_subplot(projection="polar" if "radar" in name else None)
    before = mpl.rcParams.copy()
    assert draw_plot(name, 50, 2, ax=ax) is ax
    assert ax.has_data()
    assert plt.get_fignums() == []
    assert mpl.rcParams == before


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"plot_scatter_int", "plot_pairs_int"}))
def test_plot_accepts_one_variable(name):
    assert draw_plot(name, 50, 1).has_data()


def test_layout_engine_is_set_only_for_default_axes():
    default, positioned = plt.subplots()[1], plt.subplots()[1]
    positioned.figure.subplots_adjust(left=0.3)
    for ax in (default, positioned):
        draw_plot("plot_bar_int_shapley", 50, 2, ax=ax).figure.draw_without_rendering()
    assert default.bbox.x1 < default.get_legend().get_window_extent().x1 < default.figure.bbox.x1
    assert positioned.get_position().x0 == 0.3


def test_truncated_labels_keep_prefix_and_suffix():
    assert format_label("station number one hundred, north", 12) == "statio…north"
    assert format_label("東京都の価格データ第一号", 12) == "東京都…一号"
    assert format_label("two\nlines\x00", 0) == "two lines"


def test_missing_glyph_uses_a_fallback_font():
    # Of the fonts that come with Matplotlib, only STIX has this one.
    assert len(get_text_properties("\N{CIRCLED LATIN CAPITAL LETTER A}")["fontfamily"]) == 2
    assert get_text_properties("é")["fontfamily"] == mpl.rcParams["font.family"]


def test_package_root_imports_plots_lazily():
    code = """
import sys, pyintout as po
assert not {"matplotlib", "sklearn", "jinja2"} & set(sys.modules)
assert po.plot_bar_int_Shapley is po.plots.plot_bar_int_shapley
assert po.report.__module__.startswith("pyintout.reporting")
assert not {"matplotlib.pyplot", "sklearn"} & set(sys.modules)
assert not hasattr(po, "plot_nothing") and not hasattr(po, "nothing")
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
