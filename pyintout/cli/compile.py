"""``pyintout compile``."""

from pyintout.cli.messages import print_stderr
lazy from pyintout.ranking.precompile import compile_kernels

EXAMPLES = """Examples:

pyintout compile"""


def compile() -> None:
    """Compile the clustering code now, as in a container image, instead of at its first use.

    The environment variable NUMBA_CACHE_DIR selects the cache directory.
    """
    print_stderr(f"the compiled code is in {compile_kernels()}")
