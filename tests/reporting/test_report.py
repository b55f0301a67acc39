"""`report` itself: provenance, escaping, thread safety and atomic writes."""

import hashlib
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib as mpl
import matplotlib.pyplot as plt
import pandas as pd
import pytest
from matplotlib.figure import Figure

import pyintout as po
from pyintout.exceptions import Parameter
from tests.reporting.parsing import ParsedReport
from tests.synthetic import generate_intervals

MARKUP = '<script>alert("x")</script> & $a_$ {{ 7 }} 東京 \U00013000'


@pytest.fixture(scope="module")
def ranking():
    return po.outliers_ranking([1, 2, 4, 50, 8])


def test_report_records_inputs_command_settings_and_versions(ranking, tmp_path):
    (input_path := tmp_path / "cards.csv").write_bytes(b"abc")
    options = {"inputs": input_path, "command": "pyintout rank cards.csv", "settings": {"A": "b"}}
    page = ParsedReport(po.report(ranking, tmp_path / "out.html", **options))
    assert f"cards.csv, 3 bytes, SHA-256 {hashlib.sha256(b'abc').hexdigest()}" in page.text
    assert "Commandpyintout rank cards.csv" in page.text
    assert "Ab" in page.text
    assert f"pyintout {po.__version__}" in page.text
    assert str(tmp_path) not in page.text


def test_report_formats_the_warnings_of_the_caller(ranking, tmp_path):
    warning = po.PyintoutWarning(t"check {Parameter('min_count')}")
    path = po.report(
        ranking,
        tmp_path / "out.html",
        warnings=[str(warning), "x_min was skipped", warning],
        format_message=lambda message: message.format_message(lambda part: str(part).upper()),
    )
    text = ParsedReport(path).text
    assert (text.count("CHECK MIN_COUNT."), text.count("min_count")) == (1, 0)
    assert "x_min was skipped." in text


@pytest.mark.filterwarnings("error")
def test_user_text_is_escaped(tmp_path):
    table = pd.DataFrame({MARKUP: [1, 2, 3, 40]}, ["a", "b", "c", MARKUP])
    data = generate_intervals(p=2, shifted=1)
    named = po.int_data(data, var_names=[MARKUP, "b"], obs_names=[MARKUP, *data.index[1:]])
    for result in (po.outliers_ranking(table), po.explain(named.head(1), fit=po.imcd(named))):
        path = po.report(result, tmp_path / "out.html", command=MARKUP, warnings=[MARKUP])
        page = ParsedReport(path)
        assert not page.tags & {"script", "link", "a", "iframe"}
        assert page.tables[0][1][0] == MARKUP
        assert all("<script>" in figure for figure in page.figures)


def test_equal_results_give_identical_files_from_any_thread(ranking, tmp_path):
    figures = plt.get_fignums()
    expected = po.report(ranking, tmp_path / "expected").read_bytes()
    svg_settings = {"svg.fonttype": "path", "svg.image_inline": False, "savefig.bbox": "tight"}
    with mpl.rc_context(svg_settings), ThreadPoolExecutor(2) as pool:
        paths = pool.map(lambda name: po.report(ranking, tmp_path / name), "ab")
        assert [path.read_bytes() for path in paths] == [expected] * 2
    assert plt.get_fignums() == figures


def test_rendering_changes_neither_rc_params_nor_warning_filters(ranking, tmp_path, monkeypatch):
    observed_states = []

    def record_state(self, renderer, draw=Figure.draw):
        observed_states.append((dict(mpl.rcParams.copy()), list(warnings.filters)))
        draw(self, renderer)

    po.report(ranking, tmp_path / "out.html")  # Imports modules, which may add filters.
    monkeypatch.setattr(Figure, "draw", record_state)
    with mpl.style.context("dark_background"):
        expected = dict(mpl.rcParams.copy()), list(warnings.filters)
        po.report(ranking, tmp_path / "out.html")
    assert observed_states
    assert all(state == expected for state in observed_states)


def test_failure_leaves_the_existing_file_unchanged(ranking, tmp_path):
    (path := tmp_path / "out.html").write_text("old")
    with pytest.raises(TypeError, match="must come from explain"):
        po.report(ranking.hie, path)
    with pytest.raises(FileNotFoundError):
        po.report(ranking, path, inputs=[tmp_path / "absent.csv"])
    with pytest.raises(po.InputError, match="overwrite its input"):
        po.report(ranking, path, inputs=[path])
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
