"""The errors and warnings of pyintout.

A message is a string or a template string. A template interpolates each parameter that it names
as a `Parameter`, so that the command line can print the flag without rewriting any other text.
"""

import enum
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from string.templatelib import Template, convert

type Message = str | Template


class _Default(enum.Enum):
    UNSET = enum.auto()


@dataclass(frozen=True)
class Parameter:
    """A parameter that a message names, optionally with a suggested value or a key within it.

    Examples
    --------
    >>> print(Parameter("test_data"), Parameter("decimal", ","), Parameter("clus", key="meth"))
    test_data decimal=',' clus['meth']
    >>> print(Parameter("clus", "gower", key="dist"))
    clus={'dist': 'gower'}
    """

    name: str
    value: object = _Default.UNSET
    key: str | None = None

    @property
    def has_value(self) -> bool:
        """Whether the message suggests a value."""
        return self.value is not _Default.UNSET

    def __str__(self) -> str:
        if not self.has_value:
            return self.name if self.key is None else f"{self.name}[{self.key!r}]"
        value = self.value if self.key is None else {self.key: self.value}
        return f"{self.name}={value!r}"


@dataclass(frozen=True)
class InterfaceText:
    """A part of a message that reads differently in Python and on the command line."""

    python: str
    command_line: str

    def __str__(self) -> str:
        return self.python


type MessagePart = str | Parameter | InterfaceText
# The subject of a validator's message. A string is the name of a parameter.
type Subject = str | Parameter | Template


class _StructuredMessage(Exception):
    """An exception that keeps its message as parts. Interpolating it in a template keeps them."""

    def __init__(self, message: Message = "") -> None:
        self.parts = tuple(_iter_parts(message))
        super().__init__(self.format_message(str))

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of the parameters in the message."""
        return tuple(part.name for part in self.parts if isinstance(part, Parameter))

    def format_message(self, format_part: Callable[[MessagePart], str]) -> str:
        """Return the message, with each part converted to text by `format_part`."""
        return "".join(map(format_part, self.parts))


class InputError(_StructuredMessage, ValueError):
    """An argument or an input file is invalid.

    Attributes
    ----------
    parameters : tuple of str
        The names of the parameters in the message.

    Examples
    --------
    >>> error = InputError(t"{Parameter('m')} must be at most {36}")
    >>> str(error), error.parameters
    ('m must be at most 36', ('m',))
    """


class InputTypeError(InputError, TypeError):
    """An argument has an unsupported type."""


class TooLargeError(InputError):
    """The computation needs more memory than is available to this process."""


class MissingDependencyError(ModuleNotFoundError):
    """An optional dependency is not installed."""


class PyintoutWarning(_StructuredMessage, UserWarning):
    """The result is valid, but the input has a property that the caller should check."""


def to_message_part(subject: Subject) -> Parameter | Template:
    """Return `subject` in the form that a template interpolates."""
    return Parameter(subject) if isinstance(subject, str) else subject


@contextmanager
def rename_parameters(**new_names: str) -> Iterator[None]:
    """Rename the parameters that an `InputError` from the block names."""
    try:
        yield
    except InputError as error:
        error.parts = tuple(
            replace(part, name=new_names.get(part.name, part.name))
            if isinstance(part, Parameter)
            else part
            for part in error.parts
        )
        error.args = (error.format_message(str),)
        raise


def _iter_parts(message: Message) -> Iterator[MessagePart]:
    if not isinstance(message, Template):
        yield message
        return
    for item in message:
        if isinstance(item, str):
            yield item
        elif isinstance(item.value, Parameter | InterfaceText):
            yield item.value
        elif isinstance(item.value, Template):
            yield from _iter_parts(item.value)
        elif isinstance(item.value, _StructuredMessage):
            yield from item.value.parts
        else:
            yield format(convert(item.value, item.conversion), item.format_spec)
