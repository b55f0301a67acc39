import os
import subprocess
import sys


def run_python(code, cwd=None, **environment):
    """Run `code` in a new interpreter, and return its standard output; it must succeed."""
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", code]
    return subprocess.check_output(command, text=True, cwd=cwd, env=os.environ | environment)
