"""The Typer application and its commands."""

import importlib
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from pyintout._version import __version__
from pyintout.cli.messages import use_command_messages

# Each is a function in a module of this package, which also has a constant EXAMPLES.
COMMAND_NAMES = ("explain", "rank", "record", "verify", "compile")
_MODULE_NAMES = {"record": "verify"}

_EXAMPLES = """Examples:

pyintout explain --example creditcard

pyintout rank sales.csv --by product --columns price --top 20

pyintout record analysis.R -o run.rds

pyintout verify run.rds"""


def create_app(arguments: Sequence[str]) -> typer.Typer:
    """Return the application, with only the commands that `arguments` need, to start faster."""
    app = typer.Typer(
        cls=_Group, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    app.callback(epilog=_EXAMPLES)(_parse_root_options)
    if list(arguments) == ["--version"]:
        return app
    for name in [name for name in COMMAND_NAMES if name in arguments[:1]] or COMMAND_NAMES:
        module = importlib.import_module(f"pyintout.cli.{_MODULE_NAMES.get(name, name)}")
        app.command(name, cls=_Command, epilog=module.EXAMPLES)(getattr(module, name))
    return app


def _hide_flag_types(parameters: list[Any]) -> list[Any]:
    """Omit ``<bool>`` from the help, where it suggests that a flag takes a value."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _hide_flag_types(super().get_params(ctx))


class _Command(TyperCommand):
    """A command whose errors and warnings name its own flags."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _hide_flag_types(super().get_params(ctx))

    def invoke(self, ctx: Any) -> Any:
        flags = {
            option.name: flag
            for option in self.params
            for flag in option.opts
            if option.name and flag.startswith("--")
        }
        with use_command_messages(flags):
            return super().invoke(ctx)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"pyintout {__version__}")
        raise typer.Exit


def _parse_root_options(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find outliers and explain them, with the numbers of R's AIDA and DMwR."""
