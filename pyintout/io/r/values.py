"""R objects as inert values: a type, the elements and the attributes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from pyintout.exceptions import InputError, Message

type Kind = Literal[
    "logical",
    "integer",
    "double",
    "complex",
    "character",
    "raw",
    "list",
    "pairlist",
    "S4",
    "NULL",
    "code",
]


@dataclass(frozen=True, eq=False)
class RValue:
    """One R object. Functions, calls and environments are of kind ``"code"``.

    `items` is a float array with NaN for NA (logical, integer, double), a complex or byte array,
    a list of strings with None for NA, or a list of `RValue`. An S4 object's slots are its
    attributes.
    """

    kind: Kind
    items: Any = ()
    attributes: Mapping[str, RValue] = field(default_factory=dict)

    def attribute(self, name: str) -> RValue:
        """Return an attribute, or NULL."""
        return self.attributes.get(name, NULL)

    @property
    def classes(self) -> list[str]:
        """R's ``class`` attribute, then the S3 classes that an S4 class extends."""
        return [*self.attribute("class").items, *self.attribute(".S3Class").items]

    @property
    def names(self) -> list[str]:
        """The names of the elements, with an empty string for an unnamed one."""
        return [name or "" for name in self.attribute("names").items] or [""] * len(self.items)

    @cached_property
    def members(self) -> Mapping[str, RValue]:
        """A list's elements or an S4 object's slots, by name."""
        if self.kind in ("list", "pairlist"):
            return dict(zip(self.names, self.items, strict=True))
        return self.attributes if self.kind == "S4" else {}


NULL = RValue("NULL")


@contextmanager
def reraise_as_input_error(prefix: Message) -> Iterator[None]:
    """Raise InputError, starting with `prefix`, if the block cannot convert a file's R objects.

    R allows any value in any slot or attribute, so NumPy and pandas may reject one. Wrap only
    the conversion: an error in a later computation is not bad input.
    """
    try:
        yield
    except InputError as error:
        raise type(error)(t"{prefix}: {error}") from None
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise InputError(
            t"{prefix}: an object does not have the structure of its R class ({error})"
        ) from error
