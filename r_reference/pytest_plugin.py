"""The live tests: they run only on request, and then fail if R is missing."""

from typing import Any

import pytest

from r_reference import bridge

_SKIP_REASON = "compares with R in this process: pass --live"


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add the options that choose the live tests."""
    add = parser.getgroup("live comparison with R").addoption
    add(
        "--live", action="store_true", help="also run the tests that need R; -m live runs only them"
    )
    add("--live-cases", type=int, metavar="N", help="draw N random cases (default 200)")
    add("--live-first", type=int, metavar="K", default=0, help="the number of the first case")


def _is_live_requested(config: pytest.Config) -> bool:
    option = config.option
    return option.live or option.live_cases is not None or "live" in option.markexpr.split()


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Make one test of each random case."""
    if "case_number" in metafunc.fixturenames:
        option = metafunc.config.option
        count = (option.live_cases or 200) if _is_live_requested(metafunc.config) else 1
        metafunc.parametrize("case_number", range(option.live_first, option.live_first + count))


def pytest_runtest_setup(item: pytest.Item) -> None:
    """Skip a live test, or start R for it."""
    if item.get_closest_marker("live"):
        if not _is_live_requested(item.config):
            pytest.skip(_SKIP_REASON)
        try:
            bridge.get_session()
        except bridge.RUnavailableError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """Report how many cases were compared with R, or that none was."""
    stats = terminalreporter.stats
    if any(_SKIP_REASON in str(report.longrepr) for report in stats.get("skipped", [])):
        terminalreporter.write_line("The live comparison with R was skipped; --live runs it.")
    passed, failed, known = (
        sum("test_random_case[" in report.nodeid for report in stats.get(outcome, []))
        for outcome in ("passed", "failed", "xfailed")
    )
    if passed or failed:
        terminalreporter.write_line(
            f"{passed:,} of {passed + failed + known:,} random cases agree with R, and {known:,} "
            "have a known difference."
        )
