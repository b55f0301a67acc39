"""The schema of a file: the options that were given, and everything inferred from its cells."""

import codecs
import dataclasses
import numbers
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

lazy import msgspec

from pyintout._utils.messages import format_labels, validate_option
from pyintout.exceptions import InputError, Parameter
from pyintout.tables.cells import DecimalSeparator
from pyintout.tables.formulas import Formula, parse_formula, quote_name
from pyintout.tables.row_labels import LabelType

type DataKind = Literal["intervals", "records", "numbers", "mixed", "distances"]
# "table" is intervals if the file has any, and otherwise its columns of numbers. "auto" also
# accepts R's distances, but rejects a file of which it would leave out numbers or text.
type RequestedKind = DataKind | Literal["table", "auto"]
type VariableRole = Literal["bounds", "centers", "cells", "number", "boolean", "text"]

_MAX_LISTED_NAMES = 12
_MAX_FORMULA_COUNT = 100
_DELIMITER_NAMES = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The caller's options for reading a file; see `read_intervals`.

    Each item of `derive` is a definition such as ``price=Val/Quant``.
    """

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
    header: bool = True
    derive: tuple[str, ...] = ()
    time_zone: str | None = None

    @classmethod
    def from_arguments(cls, **keywords: Any) -> Self:
        """Convert a function's keywords: None is unset, and one value stands for a list of it.

        Examples
        --------
        >>> options = ReadOptions.from_arguments(na_values=-999, derive={"area": "width*height"})
        >>> options.na_values, options.derive
        (('-999',), ('area=width*height',))
        """
        values = {name: value for name, value in keywords.items() if value is not None}
        if isinstance(derive := values.get("derive"), Mapping):
            values["derive"] = [f"{quote_name(str(x))}={derive[x]}" for x in derive]
        for name in values.keys() & {"id", "columns", "na_values", "derive"}:
            is_list = isinstance(values[name], Iterable) and not isinstance(values[name], str)
            values[name] = tuple(map(str, values[name] if is_list else [values[name]]))
        if values.get("columns") == ():
            raise InputError(t"{Parameter('columns')} is empty; omit it to read every variable")
        return cls(**values)

    def __post_init__(self) -> None:
        # To pandas, header=0 is a header in the first line.
        if not isinstance(self.header, bool):
            raise InputError(
                t"{Parameter('header')} must be True or False; got {self.header!r}. For a header "
                t"at another line, pass {Parameter('skip_rows')}"
            )
        if len(self.formulas) > _MAX_FORMULA_COUNT:
            raise InputError(t"{Parameter('derive')} takes at most {_MAX_FORMULA_COUNT} formulas")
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

    @property
    def formulas(self) -> list[Formula]:
        """The parsed items of `derive`."""
        return list(map(parse_formula, self.derive))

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

    @property
    def is_numeric(self) -> bool:
        """Whether the cells are parsed as numbers."""
        return self.role not in ("text", "boolean")

    def __str__(self) -> str:
        templates = {"bounds": " = [{}, {}]", "centers": " = {} ± {}/2"}
        unit = self.unit or self.header_unit
        source = templates.get(self.role, "").format(*self.columns)
        return self.name + source + (f" in {unit}" if unit else "")


@dataclass(frozen=True)
class Key:
    """A column of group keys.

    `date_format` is set for timestamps that were parsed from text, and `padded_width` is the
    length of the shortest numeric key if some have leading zeros, as ``007`` does. Periods are
    cut in `time_zone`; text that does not identify a zone has its `utc_offsets`, in minutes.
    """

    column: str
    label_type: LabelType
    date_format: str | None = None
    padded_width: int = 0
    time_zone: str | None = None
    utc_offsets: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Schema:
    """How a file is read. A second file that is read with it gets the same variables.

    `header_lines` are 1-based, and `footer` has the first cell of each row that `skip_footer`
    removed. `decimal` is None if no cell in use has a separator. `operands` are the columns that
    the formulas of `options` use.
    """

    kind: DataKind
    variables: tuple[Variable, ...]
    options: ReadOptions = dataclasses.field(default_factory=ReadOptions)
    operands: tuple[Variable, ...] = ()
    keys: tuple[Key, ...] = ()
    label_columns: tuple[str, ...] = ()
    unused_columns: tuple[str, ...] = ()
    delimiter: str | None = None
    header_lines: tuple[int, ...] = ()
    footer: tuple[str, ...] = ()
    decimal: DecimalSeparator | None = None

    def __post_init__(self) -> None:
        is_interval = {x.role in ("bounds", "centers", "cells") for x in self.variables}
        if self.kind != "distances" and is_interval != {self.kind == "intervals"}:
            raise InputError(f"variables is empty or invalid for the kind '{self.kind}'")

    def check_layout(self, delimiter: str | None, footer: list[str]) -> None:
        """Raise `InputError` if a second file's delimiter or footer contradicts this schema."""
        if delimiter and self.delimiter and delimiter != self.delimiter:
            raise InputError(
                f"it is {_DELIMITER_NAMES[delimiter]}-delimited, but the first file is "
                f"{_DELIMITER_NAMES.get(self.delimiter)}-delimited; save both in one format"
            )
        # A footer may have another date or count, but must not be a data row.
        actual, expected = ([re.sub(r"\d+", "0", x) for x in y] for y in (footer, self.footer))
        if footer and expected and actual != expected:
            raise InputError(
                t"{Parameter('skip_footer')} would skip {format_labels(footer)}, but the footer of "
                t"the first file is {format_labels(self.footer)}; give both files the same footer"
            )

    def describe(self) -> dict[str, str]:
        """Return a line of text for each property that is set, for the summary and the report."""
        header_lines = ", ".join(map(str, self.header_lines))
        format_parts = [
            self.delimiter and f"{_DELIMITER_NAMES.get(self.delimiter)}-delimited",
            f"header at line {header_lines}" if header_lines else self.delimiter and "no header",
            self.footer and f"{len(self.footer)} footer row(s) skipped",
            self.decimal and f"decimal separator '{self.decimal}'",
        ]
        lines = {
            "format": [part for part in format_parts if part],
            "labels": [name or "row names" for name in self.label_columns],
            "intervals" if self.kind == "intervals" else "columns": list(map(str, self.variables)),
            "derived": list(self.options.derive),
            "grouped by": [key.column for key in self.keys],
            "missing values": list(self.options.na_values),
            "not used": list(self.unused_columns),
        }
        return {
            name: format_labels(items, _MAX_LISTED_NAMES, style="semicolons")
            for name, items in lines.items()
            if items
        }


def convert_json(value: object, annotation: Any, path: str = "") -> Any:
    """Convert parsed JSON to `annotation`, which may contain dataclasses and msgspec structs.

    A field with a default is optional. An `InputError` names the invalid field below `path`, as
    in ``fits[0].cov``.
    """
    try:
        result = msgspec.convert(value, annotation)
    except msgspec.ValidationError as error:
        problem, _, location = f"{error}".partition(" - at `$")
        field = (path + location.removesuffix("`")).removeprefix(".")
        if match := re.fullmatch("Object missing required field `(.*)`", problem):
            raise InputError(f"{field}.{match[1]} is missing".removeprefix(".")) from None
        if problem.startswith("Invalid enum value"):
            raise InputError(f"{field} must be one of its options; got {problem[19:200]}") from None
        detail = f"{problem[:1].lower()}{problem[1:200]}"
        raise InputError(f"{field or 'the content'} is invalid: {detail}") from None
    _check_known_fields(value, result, path)
    return result


def _check_known_fields(value: Any, result: Any, path: str) -> None:
    """Reject a dataclass's unknown fields: msgspec has `forbid_unknown_fields` only for structs."""
    if isinstance(result, tuple) and result and dataclasses.is_dataclass(result[0]):
        for index, items in enumerate(zip(value, result, strict=True)):
            _check_known_fields(*items, f"{path}[{index}]")
    elif dataclasses.is_dataclass(result):
        names = {field.name for field in dataclasses.fields(result)}
        for name, item in value.items():
            if name not in names:
                raise InputError(f"{path or 'the content'} has the unknown field {name!r:.60}")
            _check_known_fields(item, getattr(result, name), f"{path}.{name}".removeprefix("."))
