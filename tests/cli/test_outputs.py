from pathlib import Path

import pandas as pd
import pytest

from pyintout.cli.outputs import OutputOptions, write_rows
from pyintout.exceptions import InputError

pytestmark = pytest.mark.usefixtures("run")


@pytest.mark.parametrize(
    ("table", "file", "message"),
    [
        ("data/../out.csv", None, "two outputs"),
        ("a.json", "a.json", "two outputs"),
        (None, "input.json", "it is an input"),
        ("data/a.parquet", None, "in the input directory"),
        ("a.txt", None, "must end in"),
    ],
)
def test_extra_outputs_are_checked_on_construction(table, file, message):
    inputs = [Path("input.json"), Path("data")]
    inputs[0].touch()
    inputs[1].mkdir()
    with pytest.raises(InputError, match=message):
        OutputOptions(
            Path("out.csv"), None, None, inputs, "", [table and Path(table)], [file and Path(file)]
        )


def test_index_levels_become_columns_with_unique_names():
    index = pd.MultiIndex.from_tuples([("a", 1, 2)], names=["score", None, None])
    write_rows(iter([pd.DataFrame({"score": [0.5]}, index)] * 2), Path("out.csv"))
    assert Path("out.csv").read_text() == "score_,label,label_,score\na,1,2,0.5\na,1,2,0.5\n"
