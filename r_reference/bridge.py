"""Run the R originals in this process, through rpy2.

Results are transferred in R's own serialization, so the tests read them as `verify` reads a file.
"""

import functools
import importlib.metadata
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from pyintout.io.r.parser import parse_r
from pyintout.io.r.values import RValue

_DIRECTORY = Path(__file__).parent
ORIGINALS = tomllib.loads((_DIRECTORY / "originals.toml").read_text(encoding="utf-8"))
_ATTACHED_PACKAGES = ("cluster", "DMwR2", "AIDA")
# R's IMCD does not terminate on some input.
_TIMEOUT_SECONDS = 120


class RUnavailableError(RuntimeError):
    """rpy2, R or one of the originals is not installed."""


class RError(RuntimeError):
    """R stopped with an error, or exceeded the timeout."""


@functools.cache
def get_session() -> Any:
    """Return rpy2's ``robjects.r``, with the originals attached and our inputs defined."""
    try:
        from rpy2.robjects import r
    except Exception as error:  # Without R, rpy2 fails in a different way on each platform.
        raise RUnavailableError(f"rpy2 cannot start R ({error}); see docs/parity.md") from error
    for package in ORIGINALS:
        if not r(f"nzchar(system.file(package = '{package}'))")[0]:
            raise RUnavailableError(f"R's library has no package {package}; see docs/parity.md")
    for package in _ATTACHED_PACKAGES:
        r(f"suppressMessages(library({package}))")
    r["source"](str(_DIRECTORY / "inputs.R"))
    return r


def evaluate_code(code: str, timeout: float = _TIMEOUT_SECONDS) -> RValue:
    """Return the value of R code, which runs in a local scope with messages suppressed."""
    serialized = get_session()(
        f"""serialize(local({{
          on.exit(setTimeLimit())
          setTimeLimit(elapsed = {timeout})
          tryCatch(suppressMessages(suppressWarnings({{ {code} }})),
                   error = function(e) structure(conditionMessage(e), class = "failure"))
        }}), NULL)"""
    )
    value = parse_r(np.asarray(serialized).tobytes(), "R's result")
    if "failure" in value.classes:
        raise RError(f"{value.items[0]} in: {code}")
    return value


def record_call(call: str, seed: int, timeout: float = _TIMEOUT_SECONDS) -> RValue:
    """Run `call` after ``set.seed(seed)``, and return a single record with its value or error."""
    return evaluate_code(
        f"""call <- quote({call})
        # The arguments are evaluated first, because the inputs' generators call set.seed().
        args <- eval(as.call(c(list, as.list(call)[-1])), globalenv())
        set.seed({seed})
        outcome <- tryCatch(list(value = do.call(eval(call[[1]]), args, envir = globalenv())),
                            error = function(e) list(error = conditionMessage(e)))
        c(list(fun = deparse(call[[1]]), args = args, seed = {seed},
               versions = c(AIDA = '{get_aida_version()}')), outcome)""",
        timeout,
    )


@functools.cache
def get_aida_version() -> str:
    """Return the version of the AIDA that R has loaded."""
    return str(evaluate_code("format(packageVersion('AIDA'))").items[0])


def list_versions() -> dict[str, str]:
    """Return the versions of R, rpy2, the originals and every package that they need."""
    originals = ", ".join(f"'{name}'" for name in ORIGINALS)
    versions = evaluate_code(
        f"""installed <- installed.packages()
        kinds <- c("Depends", "Imports")
        needed <- tools::package_dependencies(c({originals}), installed, kinds, recursive = TRUE)
        installed[intersect(c(names(needed), unlist(needed)), rownames(installed)), "Version"]"""
    )
    return {
        "R": evaluate_code("format(getRversion())").items[0],
        "rpy2": importlib.metadata.version("rpy2"),
        **dict(sorted(zip(versions.names, versions.items, strict=True))),
    }
