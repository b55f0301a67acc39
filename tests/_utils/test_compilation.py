"""The cache of machine code, on a small kernel in a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pyintout
from tests.subprocesses import run_python

MODULES = {
    "example_kernel": """
from pyintout._utils.jit import in_place_kernel
from pyintout.example_helper import (
    scale,
)

@in_place_kernel
def run(x):
    return scale(x)
""",
    "example_helper": """
from pyintout import example_constants
from pyintout._utils.jit import shared_helper

@shared_helper
def scale(x):
    return example_constants.FACTOR * x
""",
    "example_constants": "FACTOR = 2",
}
SCRIPT = """
from pyintout._utils import compilation, jit
from pyintout.example_kernel import run

jit.declare_work(jit.MAX_INTERPRETED_WORK + 1)
result = run(21)
is_loaded = compilation.compile_kernel(run).stats.cache_hits
print(result, "loaded" if is_loaded else "compiled")
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs terminals and rlimits")


@pytest.fixture
def package(tmp_path):
    package = tmp_path / "pyintout"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(pyintout.__file__).parent, package, ignore=ignore)
    for name, source in MODULES.items():
        (package / f"{name}.py").write_text(source, "utf-8")
    return package


def run_kernel(package, prelude="", **environment):
    defaults = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(package.parent / "user_cache")}
    return run_python(prelude + SCRIPT, package.parent, **defaults | environment).strip()


def test_cache_is_invalidated_by_indirectly_imported_module_only(package):
    assert run_kernel(package) == "42 compiled"
    (package / "estimators.py").write_text("", "utf-8")
    assert run_kernel(package) == "42 loaded"
    (package / "example_constants.py").write_text("FACTOR = 3", "utf-8")
    assert run_kernel(package) == "63 compiled"


def test_corrupt_cache_file_is_replaced(package):
    run_kernel(package)
    (path,) = package.rglob("run-*.kernel")
    content = path.read_bytes()
    for corrupt_content in (content[:1000], content[:1000] + bytes(8) + content[1008:]):
        path.write_bytes(corrupt_content)
        assert run_kernel(package) == "42 compiled"
    assert run_kernel(package) == "42 loaded"


def test_cached_kernel_links_to_recompiled_helper(package):
    run_kernel(package)
    next(package.rglob("scale-*.kernel")).unlink()
    assert run_kernel(package) == "42 loaded"


def test_unwritable_cache_is_reported_on_request(package, capfd):
    script, cache = SCRIPT + "compilation.find_cache_directory()", package / "__init__.py"
    with pytest.raises(subprocess.CalledProcessError) as error:
        run_python(script, package.parent, NUMBA_CACHE_DIR=str(cache))
    assert error.value.output.strip() == "42 compiled"
    assert f"OSError: cannot write to {cache}" in capfd.readouterr().err


@linux_only
def test_failed_write_leaves_no_file(package):
    prelude = "import resource as r, sys; sys.dont_write_bytecode = True\n"
    prelude += "r.setrlimit(r.RLIMIT_FSIZE, (100, 100))"
    assert run_kernel(package, prelude) == "42 compiled"
    assert not list(package.parent.rglob("*.kernel*"))


@linux_only
def test_user_cache_is_used_if_package_cache_is_not_writable(package):
    (package / "__pycache__").touch()
    assert [run_kernel(package), run_kernel(package)] == ["42 compiled", "42 loaded"]


def test_read_only_cache_is_used_after_move_but_not_on_another_cpu(package, tmp_path):
    run_kernel(package, NUMBA_CACHE_DIR=str(tmp_path / "build"))
    cache = (tmp_path / "build").rename(tmp_path / "image")
    for path in cache.rglob("*"):
        path.chmod(0o555)
    assert run_kernel(package, NUMBA_CACHE_DIR=str(cache)) == "42 loaded"
    assert (
        run_kernel(package, NUMBA_CACHE_DIR=str(cache), NUMBA_CPU_NAME="generic") == "42 compiled"
    )


@linux_only
def test_compilation_is_announced_on_terminal(package, monkeypatch):
    def capture_terminal_output():
        controller, terminal = os.openpty()
        command = [sys.executable, "-c", SCRIPT]
        subprocess.run(command, stderr=terminal, cwd=package.parent, check=True)
        os.write(terminal, b".")
        output = os.read(controller, 1000).decode()
        os.close(controller)
        os.close(terminal)
        return output

    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    assert capture_terminal_output().count("compiling") == 1
    assert capture_terminal_output() == "."
