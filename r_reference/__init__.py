"""The R side of the parity harness. It runs the installed originals, and is not in the wheel."""
