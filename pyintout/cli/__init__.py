"""The command line."""

from pyintout.cli.process import main

__all__ = ["main"]
