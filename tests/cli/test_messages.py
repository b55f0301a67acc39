import pytest

from pyintout._utils.messages import warn
from pyintout.cli import messages
from pyintout.exceptions import InputError, InterfaceText, Parameter

NAMES = ["test", "by", "trim", "dist", "sz_perc", "sort_bounds", "columns", "fit_by"]


@pytest.fixture
def command():
    """Return the message context of a command that has the options `NAMES`."""
    return messages.use_command_messages({name: "--" + name.replace("_", "-") for name in NAMES})


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        (Parameter("test_data"), "--test"),
        (Parameter("agrby", "site name"), "--by 'site name'"),
        (Parameter("agrcrt", (0.05, 0.95)), "--trim 0.05,0.95"),
        (Parameter("clus", "gower", key="dist"), "--dist gower"),
        (Parameter("method_pars", key="sz_perc"), "--sz-perc"),
        (Parameter("sort_bounds", True), "--sort-bounds"),
        (Parameter("columns", ["$(a)", "b,c"]), "--columns '$(a),\"b,c\"'"),
        (Parameter("umicro"), "umicro"),
        (InterfaceText("call dist", "use --distances"), "use --distances"),
        ("'test_data' and agrby", "'test_data' and agrby"),
    ],
)
def test_parameters_are_formatted_as_flags(command, part, expected):
    with command:
        assert messages.format_message(InputError(t"{part}")) == expected


def test_each_distinct_warning_is_printed_and_collected_once(command, capsys):
    with command:
        for name in ("agrby", "agrby", "test_data"):
            warn(t"check {Parameter(name)}")
    assert capsys.readouterr().err == "warning: check --by\nwarning: check --test\n"
    actual = map(messages.format_message, messages.get_reported_warnings())
    assert list(actual) == ["check --by", "check --test"]
