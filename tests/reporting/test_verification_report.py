import hashlib
import html
import platform
from dataclasses import replace
from pathlib import Path

import pytest

import pyintout as po
from pyintout.parity.audit import Audit
from pyintout.parity.known_differences import KNOWN_DIFFERENCES
from pyintout.parity.recording import RECORDER_PATH
from pyintout.parity.results import compare_results

RECORDINGS = Path(__file__).parents[1] / "data" / "recordings"


def render_report(result, directory):
    return po.report(result, directory / "audit.html").read_text("utf-8")


def test_the_report_has_the_total_the_evidence_the_hashes_and_both_environments(tmp_path):
    page = html.unescape(render_report(po.verify(RECORDINGS / "intervals.rds"), tmp_path))
    assert "7 of 8 calls reproduced; 1 with a known difference." in page
    assert KNOWN_DIFFERENCES["beta_moment"].evidence in page
    for name in ("intervals.R", "intervals.rds"):
        assert hashlib.sha256((RECORDINGS / name).read_bytes()).hexdigest() in page
    for text in ("R 4.4.3", "x86_64-conda-linux-gnu", platform.python_version(), "1e-09"):
        assert text in page


def test_every_call_has_a_row_beyond_the_usual_row_limit(tmp_path):
    call = po.verify(RECORDINGS / "holdouts.rds")[0]
    page = render_report(Audit(replace(call, number=k + 1) for k in range(300)), tmp_path)
    assert page.count("<span>reproduced</span>") == 300


def test_a_directory_lists_its_files_unusable_calls_and_failed_scripts(tmp_path):
    page = render_report(po.verify(RECORDINGS), tmp_path)
    assert "Not verified" in page
    assert "edge_cases.R exited with status 1" in page
    for path in RECORDINGS.glob("*.rds"):
        assert hashlib.sha256(path.read_bytes()).hexdigest() in page


def test_one_comparison_is_reported_with_its_text_escaped(tmp_path):
    page = render_report(compare_results(["<b>"], ["<i>"]), tmp_path)
    assert "Unexplained differences" in page
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


@pytest.mark.parametrize(
    ("path", "texts"),
    [
        (RECORDER_PATH.with_name("example.rds"), ["only Python flags 'shop20'"]),
        (
            RECORDINGS / "chain.rds",
            ["Result: conclusions not fully checked", "line 17: IMah_dist: the chain stops"],
        ),
        (RECORDINGS / "unchecked.rds", ["that were called: SoftMax, knnImputation."]),
        (RECORDINGS / "holdouts.rds", ["does not list the other functions"]),
    ],
    ids=["changed", "unchanged", "unchecked", "unlisted"],
)
def test_the_report_states_the_conclusions_and_what_was_not_checked(tmp_path, path, texts):
    page = html.unescape(render_report(po.verify(path), tmp_path))
    assert [text for text in texts if text not in page] == []
