"""The schema of a file: the options that were given, and everything inferred from its cells."""

import codecs
import dataclasses
import json
import numbers
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Any, Literal, Self, TypeAliasType, get_args, get_origin, get_type_hints

from pyintout._utils.messages import format_labels, validate_option
from pyintout.exceptions import InputError, Parameter
from pyintout.tables.cell_syntax import DecimalSeparator
from pyintout.tables.row_labels import LabelType

type DataKind = Literal["intervals", "records", "numbers", "mixed", "distances"]
type VariableRole = Literal["bounds", "centers", "cells", "number", "boolean", "text"]

_MAX_LISTED_NAMES = 12
_DELIMITER_NAMES = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The caller's options for reading a file; see `read_intervals`."""

    id: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    seq: str | None = None
    sort_bounds: bool = False
    sheet: str | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    decimal: DecimalSeparator | None = None
    encoding: str | None = None
    na_values: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.decimal is not None:
            validate_option(self.decimal, DecimalSeparator, "decimal")
        for name in ("skip_rows", "skip_footer"):
            if (count := getattr(self, name)) is None:
                continue
            if not isinstance(count, numbers.Integral) or count < 0:
                raise InputError(t"{Parameter(name)} must be an integer >= 0; got {count!r}")
            object.__setattr__(self, name, int(count))
        try:
            # Unlike `codecs.lookup`, this rejects codecs such as hex, which do not decode to text.
            "a".encode(self.encoding or "utf-8")
        except LookupError, ValueError:
            raise InputError(
                t"{Parameter('encoding')} must be a text encoding, such as cp1252 or utf-16; "
                t"got {self.encoding!r}"
            ) from None

    def get_codec_name(self) -> str:
        """Return the canonical name of the encoding."""
        return codecs.lookup(self.encoding or "utf-8").name

    def merge_defaults(self, defaults: Self) -> Self:
        """Return these options, with each unset one taken from `defaults`."""
        unset = dataclasses.asdict(ReadOptions())
        names = [name for name, value in unset.items() if getattr(self, name) == value]
        return dataclasses.replace(self, **{name: getattr(defaults, name) for name in names})


@dataclass(frozen=True)
class Variable:
    """A variable and its columns: two for the roles "bounds" and "centers", otherwise one.

    `unit` is written in the cells, and `header_unit` in a row of units below the header.
    """

    name: str
    role: VariableRole
    columns: tuple[str, ...]
    unit: str = ""
    header_unit: str = ""

    def __post_init__(self) -> None:
        if len(self.columns) != (2 if self.role in ("bounds", "centers") else 1):
            raise InputError(f"variable '{self.name}' has {len(self.columns)} columns")

    def __str__(self) -> str:
        templates = {"bounds": " = [{}, {}]", "centers": " = {} ± {}/2"}
        unit = self.unit or self.header_unit
        source = templates.get(self.role, "").format(*self.columns)
        return self.name + source + (f" in {unit}" if unit else "")


@dataclass(frozen=True)
class Key:
    """A column of group keys; `date_format` is set for timestamps that were parsed from text."""

    column: str
    label_type: LabelType
    date_format: str | None = None


@dataclass(frozen=True, kw_only=True)
class Schema:
    """How a file is read. A second file that is read with it gets the same variables.

    `header_lines` are 1-based, and `footer` has the first cell of each row that `skip_footer`
    removed. `decimal` is None if no cell in use has a separator.
    """

    kind: DataKind
    variables: tuple[Variable, ...]
    options: ReadOptions = dataclasses.field(default_factory=ReadOptions)
    keys: tuple[Key, ...] = ()
    label_columns: tuple[str, ...] = ()
    unused_columns: tuple[str, ...] = ()
    delimiter: str | None = None
    header_lines: tuple[int, ...] = ()
    footer: tuple[str, ...] = ()
    decimal: DecimalSeparator | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the schema as plain JSON values."""
        values: dict[str, Any] = json.loads(json.dumps(dataclasses.asdict(self)))
        return values

    @classmethod
    def from_dict(cls, values: object) -> Self:
        """Validate and convert the result of `to_dict`; raise `InputError` if it is invalid."""
        schema: Self = convert_json(values, cls, "schema")
        is_interval = {x.role in ("bounds", "centers", "cells") for x in schema.variables}
        if is_interval != {schema.kind == "intervals"}:
            raise InputError(f"schema.variables is empty or invalid for the kind '{schema.kind}'")
        return schema

    def describe(self) -> dict[str, str]:
        """Return a line of text for each property that is set, for the summary and the report."""
        header_lines = ", ".join(map(str, self.header_lines))
        format_parts = [
            self.delimiter and f"{describe_delimiter(self.delimiter)}-delimited",
            header_lines and f"header at line {header_lines}",
            self.footer and f"{len(self.footer)} footer row(s) skipped",
            self.decimal and f"decimal separator '{self.decimal}'",
        ]
        lines = {
            "format": [part for part in format_parts if part],
            "labels": [name or "row names" for name in self.label_columns],
            "intervals" if self.kind == "intervals" else "columns": list(map(str, self.variables)),
            "grouped by": [key.column for key in self.keys],
            "missing values": list(self.options.na_values),
            "not used": list(self.unused_columns),
        }
        return {name: _join_names(items) for name, items in lines.items() if items}


def describe_delimiter(delimiter: str) -> str:
    """Return the name of a delimiter, such as "comma"."""
    return _DELIMITER_NAMES.get(delimiter, repr(delimiter))


def _join_names(names: list[str]) -> str:
    omitted_count = len(names) - _MAX_LISTED_NAMES
    suffix = f"; and {omitted_count:,} more" if omitted_count > 0 else ""
    return "; ".join(names[:_MAX_LISTED_NAMES]) + suffix


def convert_json(value: object, annotation: Any, path: str) -> Any:
    """Convert a JSON value to the type `annotation`; `path` locates it in an error message."""
    if isinstance(annotation, TypeAliasType):
        annotation = annotation.__value__
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is UnionType and NoneType in arguments:
        return None if value is None else convert_json(value, arguments[0], path)
    if origin is tuple and isinstance(value, list):
        return tuple(convert_json(item, arguments[0], path) for item in value)
    if dataclasses.is_dataclass(annotation) and isinstance(value, dict):
        hints = get_type_hints(annotation)
        if names := hints.keys() ^ value.keys():
            raise InputError(
                f"{path} has missing or unknown fields: {format_labels(sorted(names))}"
            )
        fields = {name: convert_json(value[name], hints[name], f"{path}.{name}") for name in hints}
        return annotation(**fields)  # type: ignore[operator]
    if type(value) is annotation or (origin is Literal and value in arguments):
        return value
    raise InputError(f"{path} has the invalid value {value!r:.60}")
