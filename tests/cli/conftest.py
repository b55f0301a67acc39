import io
import sys
from typing import NamedTuple

import pandas as pd
import pytest

from pyintout.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str

    def table(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out), index_col=0)

    def error(self):
        (line,) = [line for line in self.err.splitlines() if line.startswith("error: ")]
        assert (self.status, self.out) == (2, "")
        return line


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Run a command in an empty directory, with its output on a pipe or a terminal."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, terminal=0):
        with monkeypatch.context() as patch:
            if terminal:
                patch.setattr(sys.stdout, "isatty", lambda: True)
                patch.setenv("COLUMNS", str(terminal))
                patch.setenv("TTY_COMPATIBLE", "0")
                patch.setenv("NO_COLOR", "1")
            with pytest.raises(SystemExit) as stop:
                main([str(argument) for argument in arguments])
        return Run(stop.value.code or 0, *capsys.readouterr())

    return run
