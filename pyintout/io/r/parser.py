"""A one-pass parser of R's serialization format, versions 2 and 3. It evaluates nothing.

The format is described in the section "Serialization Formats" of the manual "R Internals".
"""

import io
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from pyintout._utils.files import open_decompressed
from pyintout._utils.memory import MemoryBudget
from pyintout.exceptions import InputError
from pyintout.io.r.decoders import (
    DECODING_ERRORS,
    NA_INTEGER,
    AsciiDecoder,
    BinaryDecoder,
    CorruptDataError,
    format_numbers,
)
from pyintout.io.r.values import NULL, Kind, RValue

# The type codes, which are the lowest byte of an object's flags.
_SYMBOL, _PAIRLIST, _CLOSURE, _ENVIRONMENT, _PROMISE, _CALL, _SPECIAL, _BUILTIN = range(1, 9)
_STRING, _LOGICAL = 9, 10
_INTEGER, _DOUBLE, _COMPLEX, _CHARACTER, _DOTS = range(13, 18)
_LIST, _EXPRESSION, _BYTECODE, _POINTER, _WEAK_REFERENCE, _RAW, _S4 = range(19, 26)
_ALTREP, _NULL, _REFERENCE = 238, 254, 255
_PAIR_TYPES = frozenset({_PAIRLIST, _CLOSURE, _PROMISE, _CALL, _DOTS})
# The global, base and empty environments, the base namespace, and two markers of no value.
_SINGLETON_TYPES = (241, 242, 250, 251, 252, 253)
# A package, a namespace or a persistent object, each stored as its name.
_NAMED_ENVIRONMENT_TYPES = (247, 248, 249)
# These occur only among the constants of bytecode.
_PAIR_WITH_ATTRIBUTES_TYPES, _REPEAT, _REPEAT_DEFINITION = (239, 240), 243, 244

_HAS_ATTRIBUTES, _HAS_TAG = 1 << 9, 1 << 10
_IS_LATIN1, _IS_UTF8 = 1 << 14, 1 << 15

# Estimates of the memory per element, including the conversion to NumPy and pandas.
_NUMBER_SIZE, _STRING_SIZE, _OBJECT_SIZE, _CHARACTER_SIZE, _BYTE_SIZE = 24, 100, 400, 3, 2
_MAX_SHORT_STRING_LENGTH = 16
_BUFFER_SIZE = 1 << 16
_HINT = "Save fewer rows or objects in R."
_CODE = RValue("code")

type _Attributes = Mapping[str, RValue]


@dataclass(frozen=True, eq=False)
class _Symbol(RValue):
    name: str = ""


class _RawReader(io.RawIOBase):
    """Hides a decompressor, whose `read` and `closed` are too slow for many short reads."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._stream.readinto(buffer)


def read_r_value(path: str | PathLike[str]) -> RValue:
    """Parse a file that ``saveRDS`` or ``save`` wrote; ``save`` gives a pairlist."""
    with Path(path).open("rb") as file:
        return _parse_file(file, str(path))


def parse_r(content: bytes, name: str) -> RValue:
    """Parse what ``saveRDS``, ``save`` or ``serialize`` wrote. Errors refer to it as `name`."""
    return _parse_file(io.BufferedReader(io.BytesIO(content)), name)


def _parse_file(file: io.BufferedReader[Any], name: str) -> RValue:
    with open_decompressed(file, name) as content:
        stream = io.BufferedReader(_RawReader(content), _BUFFER_SIZE)
        try:
            value = _Parser(_create_decoder(stream, name), name).read_root()
            # Reading to the end also verifies the checksum of a compressed file.
            if not stream.read(1):
                return value
            problem = "has data after its first object"
        except InputError:
            raise
        except DECODING_ERRORS:
            problem = "is truncated or corrupt"
        except RecursionError:
            problem = "contains objects that are nested too deeply"
    raise InputError(f"{name} {problem}; save the data again in R, on its own, with saveRDS()")


def _create_decoder(stream: io.BufferedIOBase, name: str) -> BinaryDecoder | AsciiDecoder:
    line = stream.readline(8)
    if re.fullmatch(rb"RD[ABX][23]\r?\n", line):
        line = stream.readline(8)
    match line:
        case b"X\n":
            return BinaryDecoder(stream, ">")
        case b"B\n":
            return BinaryDecoder(stream, "<")
        case b"A\n" | b"A\r\n":
            return AsciiDecoder(stream)
    raise InputError(f"{name} is not an R data file; R writes one with saveRDS() or save()")


class _Parser:
    """Each method that takes `flags` reads the rest of an object of one type."""

    def __init__(self, decoder: BinaryDecoder | AsciiDecoder, name: str) -> None:
        self._decoder, self._read_int, self._name = decoder, decoder.read_int, name
        self._reserve = MemoryBudget(f"reading {name}", _HINT).reserve
        self._references: list[RValue] = []
        self._native_encoding = "utf-8"
        self._is_in_altrep_state = False

    def read_root(self) -> RValue:
        """Read the header and the top-level object."""
        version, _, _ = self._read_int(), self._read_int(), self._read_int()
        if version not in (2, 3):
            raise CorruptDataError
        if version == 3:
            self._read_native_encoding()
        return self._read_object()

    def _read_native_encoding(self) -> None:
        encoding = self._read_bytes(self._read_int()).decode("latin-1")
        # R in the C locale passes UTF-8 text through unmarked.
        if re.fullmatch(r"(?i)UTF-?8|.*ASCII|ANSI_X3.*|unknown|", encoding):
            return
        try:
            b"R".decode(encoding, "backslashreplace")
        except LookupError, ValueError:
            raise InputError(f"{self._name} has the unsupported encoding {encoding!r}") from None
        self._native_encoding = encoding

    def _read_object(self, flags: int | None = None) -> RValue:
        if flags is None:
            flags = self._read_int()
        if (read := _READERS.get(flags & 0xFF)) is None:
            raise CorruptDataError
        return read(self, flags)

    def _read_length(self, element_size: int) -> int:
        """Read the length of a vector, and reserve its memory."""
        length = self._read_int()
        if length == -1:
            length = self._read_int() << 32 | self._read_int() & 0xFFFFFFFF
        if length < 0:
            raise CorruptDataError
        self._reserve(length * element_size)
        return length

    def _read_bytes(self, length: int) -> bytes:
        self._reserve(max(0, length))
        return self._decoder.read_bytes(length)

    def _read_attributes(self, flags: int) -> _Attributes:
        if not flags & _HAS_ATTRIBUTES:
            return {}
        names, values, _ = self._read_pairs(self._read_int())
        return dict(zip(names, values, strict=True))

    def _read_pairs(self, flags: int) -> tuple[list[str], list[RValue], RValue]:
        """Return the tags, values and tail; a workspace can be longer than the recursion limit."""
        names, values = [], []
        while flags & 0xFF in _PAIR_TYPES:
            self._reserve(_OBJECT_SIZE)
            if flags & _HAS_ATTRIBUTES:
                self._read_object()
            tag = self._read_object() if flags & _HAS_TAG else None
            names.append(tag.name if isinstance(tag, _Symbol) else "")
            values.append(self._read_object())
            flags = self._read_int()
        return names, values, self._read_object(flags)

    def _read_pairlist(self, flags: int) -> RValue:
        names, values, tail = self._read_pairs(flags)
        if flags & 0xFF != _PAIRLIST:
            return _CODE
        if tail is not NULL:
            names, values = [*names, ""], [*values, tail]
        return RValue("pairlist", values, {"names": RValue("character", names)})

    def _read_reference(self, flags: int) -> RValue:
        number = (flags >> 8) & 0xFFFFFF or self._read_int()
        if not 0 < number <= len(self._references):
            raise CorruptDataError
        return self._references[number - 1]

    def _read_symbol(self, _flags: int) -> RValue:
        symbol = _Symbol("code", name=self._read_strings(1)[0] or "")
        self._references.append(symbol)
        return symbol

    def _read_strings(self, count: int) -> list[str | None]:
        read_header, read_bytes = self._decoder.read_string_header, self._decoder.read_bytes
        strings: list[str | None] = []
        for _ in range(count):
            flags, length = read_header()
            if flags & 0xFF != _STRING:
                raise CorruptDataError
            if length == -1:
                strings.append(None)
                continue
            if length > _MAX_SHORT_STRING_LENGTH:
                self._reserve(length * _CHARACTER_SIZE)
            # R reads text that is marked as Latin-1 as Windows-1252.
            encoding = "cp1252" if flags & _IS_LATIN1 else self._native_encoding
            content = read_bytes(length)
            strings.append(
                content.decode("utf-8" if flags & _IS_UTF8 else encoding, "backslashreplace")
            )
        return strings

    def _read_character_vector(self, flags: int) -> RValue:
        strings = self._read_strings(self._read_length(_STRING_SIZE))
        return RValue("character", strings, self._read_attributes(flags))

    def _read_integer_vector(self, flags: int) -> RValue:
        numbers = self._decoder.read_numbers("i4", self._read_length(_NUMBER_SIZE))
        numbers[numbers == NA_INTEGER] = np.nan
        kind: Kind = "logical" if flags & 0xFF == _LOGICAL else "integer"
        return RValue(kind, numbers, self._read_attributes(flags))

    def _read_double_vector(self, flags: int) -> RValue:
        numbers = self._decoder.read_numbers("f8", self._read_length(_NUMBER_SIZE))
        return self._normalize_nan(RValue("double", numbers, self._read_attributes(flags)))

    def _normalize_nan(self, value: RValue) -> RValue:
        """Replace R's NA, a signaling NaN on which NumPy warns, unless the bits are needed."""
        if not self._is_in_altrep_state and "integer64" not in value.classes:
            value.items[np.isnan(value.items)] = np.nan
        return value

    def _read_complex_vector(self, flags: int) -> RValue:
        parts = self._decoder.read_numbers("f8", 2 * self._read_length(2 * _NUMBER_SIZE))
        parts[np.isnan(parts)] = np.nan
        return RValue("complex", parts.view(np.complex128), self._read_attributes(flags))

    def _read_raw_vector(self, flags: int) -> RValue:
        items = self._decoder.read_raw_vector(self._read_length(_BYTE_SIZE))
        return RValue("raw", items, self._read_attributes(flags))

    def _read_list(self, flags: int) -> RValue:
        items = [self._read_object() for _ in range(self._read_length(_OBJECT_SIZE))]
        attributes = self._read_attributes(flags)
        return RValue("list", items, attributes) if flags & 0xFF == _LIST else _CODE

    def _read_s4_object(self, flags: int) -> RValue:
        return RValue("S4", (), self._read_attributes(flags))

    def _read_altrep(self, _flags: int) -> RValue:
        """Expand a compact vector: its class, its state and its attributes follow."""
        class_info = self._read_object().items
        if not (isinstance(class_info, list) and class_info and isinstance(class_info[0], _Symbol)):
            raise CorruptDataError
        was_in_state, self._is_in_altrep_state = self._is_in_altrep_state, True
        state = self._read_object()
        self._is_in_altrep_state = was_in_state
        vector = self._expand_altrep(class_info[0].name, state)
        value = RValue(vector.kind, vector.items, self._read_attributes(_HAS_ATTRIBUTES))
        return self._normalize_nan(value) if value.kind == "double" else value

    def _expand_altrep(self, class_name: str, state: RValue) -> RValue:
        if not re.fullmatch(r"compact_(int|real)seq|deferred_string|wrap_\w+", class_name):
            raise InputError(
                f"{self._name} contains a vector of the unsupported ALTREP class {class_name!r}; "
                "save it in R with saveRDS(..., version = 2)"
            )
        match class_name.partition("_")[0], state.kind, list(state.items[:4]):
            case "compact", "double" | "integer", [length, start, 1 | -1 as step] if (
                0 <= length < 2**52 and abs(start) < 2**63
            ):
                self._reserve(int(length) * _NUMBER_SIZE)
                kind: Kind = "integer" if class_name == "compact_intseq" else "double"
                return RValue(kind, start + step * np.arange(length))
            case "deferred", "pairlist", [
                RValue("integer" | "double") as numbers,
                RValue("integer") as scipen,
            ] if len(scipen.items) == 1:
                self._reserve(len(numbers.items) * _STRING_SIZE)
                return RValue(
                    "character", format_numbers(numbers, int(np.nan_to_num(scipen.items[0])))
                )
            case "wrap", "pairlist" | "list", [RValue() as vector, _]:
                return vector
        raise CorruptDataError

    def _skip_environment(self, _flags: int) -> RValue:
        self._references.append(_CODE)
        self._read_int()
        # The parent, the variables, their hash table and the attributes.
        for _ in range(4):
            self._read_object()
        return _CODE

    def _skip_named_environment(self, _flags: int) -> RValue:
        self._read_int()
        self._read_strings(self._read_length(_STRING_SIZE))
        self._references.append(_CODE)
        return _CODE

    def _skip_opaque_object(self, flags: int) -> RValue:
        type_code = flags & 0xFF
        if type_code == _BYTECODE:
            self._read_int()
            self._skip_bytecode()
        elif type_code in (_POINTER, _WEAK_REFERENCE):
            self._references.append(_CODE)
            for _ in range(2 if type_code == _POINTER else 0):
                self._read_object()
        elif (length := self._read_int()) != -1:
            self._read_bytes(length)
        self._read_attributes(flags)
        return _CODE

    def _skip_bytecode(self) -> None:
        self._read_object()
        constant_count = self._read_int()
        while constant_count > 0:
            constant_count -= 1
            type_code = self._read_int()
            if type_code == _REPEAT_DEFINITION:
                self._read_int()
                type_code = self._read_int()
            if type_code == _REPEAT:
                self._read_int()
            elif type_code == _BYTECODE:
                self._skip_bytecode()
            else:
                # A constant, or the tag of a pair, whose head and tail follow as constants.
                self._read_object()
                if type_code in _PAIR_WITH_ATTRIBUTES_TYPES:
                    self._read_object()
                if type_code in (_PAIRLIST, _CALL, *_PAIR_WITH_ATTRIBUTES_TYPES):
                    constant_count += 2


_OPAQUE_TYPES = (_SPECIAL, _BUILTIN, _STRING, _BYTECODE, _POINTER, _WEAK_REFERENCE)
_READERS: dict[int, Callable[[_Parser, int], RValue]] = {
    _NULL: lambda _parser, _flags: NULL,
    _REFERENCE: _Parser._read_reference,
    _SYMBOL: _Parser._read_symbol,
    _LOGICAL: _Parser._read_integer_vector,
    _INTEGER: _Parser._read_integer_vector,
    _DOUBLE: _Parser._read_double_vector,
    _COMPLEX: _Parser._read_complex_vector,
    _CHARACTER: _Parser._read_character_vector,
    _RAW: _Parser._read_raw_vector,
    _LIST: _Parser._read_list,
    _EXPRESSION: _Parser._read_list,
    _S4: _Parser._read_s4_object,
    _ALTREP: _Parser._read_altrep,
    _ENVIRONMENT: _Parser._skip_environment,
    **dict.fromkeys(_PAIR_TYPES, _Parser._read_pairlist),
    **dict.fromkeys(_SINGLETON_TYPES, lambda _parser, _flags: _CODE),
    **dict.fromkeys(_NAMED_ENVIRONMENT_TYPES, _Parser._skip_named_environment),
    **dict.fromkeys(_OPAQUE_TYPES, _Parser._skip_opaque_object),
}
