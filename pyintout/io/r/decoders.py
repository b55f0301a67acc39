"""Decode R's integers, numbers and strings, including strings that are stored as numbers."""

import codecs
import math
import re
import struct
from fractions import Fraction
from io import BufferedIOBase
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pyintout.io.r.values import RValue

type NumberType = Literal["i4", "f8"]

NA_INTEGER = -(1 << 31)
# R's NA is the NaN whose lower 32 bits are this number.
_NA_PAYLOAD = 1954
_NA_REAL = struct.unpack("d", struct.pack("Q", 0x7FF8 << 48 | _NA_PAYLOAD))[0]
_CHUNK_LENGTH = 1 << 17
_MAX_NUMBER_WIDTH = 64
_SIGNIFICANT_DIGITS = 15
# The largest power of ten that is a double.
_MAX_EXACT_POWER = 22
# R's digit counts show that it scales by these powers of ten rounded to doubles.
_INEXACT_POWERS = range(_MAX_EXACT_POWER + 1, 28)
_TRAILING_ZEROS = re.compile(r"(\.\d*[1-9])0+(?=e|$)")


class CorruptDataError(ValueError):
    """The stream is truncated, or does not follow the format."""


# What the decoders raise for such a stream.
DECODING_ERRORS = (ValueError, OverflowError, struct.error)


class BinaryDecoder:
    """Decodes XDR, which is big-endian and the default, or the little-endian native format."""

    def __init__(self, stream: BufferedIOBase, byte_order: Literal[">", "<"]) -> None:
        self._read = stream.read
        self._unpack_int = struct.Struct(f"{byte_order}i").unpack
        self._unpack_pair = struct.Struct(f"{byte_order}ii").unpack
        self._dtypes = {name: np.dtype(byte_order + name) for name in ("i4", "f8")}

    def read_int(self) -> int:
        """Read a 32-bit integer."""
        value: int = self._unpack_int(self._read(4))[0]
        return value

    def read_string_header(self) -> tuple[int, int]:
        """Read the flags and the length of a string."""
        return self._unpack_pair(self._read(8))

    def read_bytes(self, length: int) -> bytes:
        """Read the `length` bytes of a string."""
        if length < 0 or len(content := self._read(length)) != length:
            raise CorruptDataError
        return content

    def read_numbers(self, number_type: NumberType, length: int) -> NDArray[np.float64]:
        """Read `length` numbers as float64; the bits of a double are preserved."""
        dtype = self._dtypes[number_type]
        numbers = np.empty(length)
        for start in range(0, length, _CHUNK_LENGTH):
            chunk = numbers[start : start + _CHUNK_LENGTH]
            chunk[:] = np.frombuffer(self.read_bytes(len(chunk) * dtype.itemsize), dtype)
        return numbers

    def read_raw_vector(self, length: int) -> NDArray[np.uint8]:
        """Read the `length` elements of a raw vector."""
        return np.frombuffer(self.read_bytes(length), np.uint8)


class AsciiDecoder:
    """Decodes the format of ``ascii = TRUE``, which has one value per line."""

    def __init__(self, stream: BufferedIOBase) -> None:
        self._readline = stream.readline

    def read_int(self) -> int:
        """Read an integer."""
        line = self._read_line(_MAX_NUMBER_WIDTH)
        return NA_INTEGER if line == b"NA" else int(line)

    def read_string_header(self) -> tuple[int, int]:
        """Read the flags and the length of a string."""
        return self.read_int(), self.read_int()

    def read_bytes(self, length: int) -> bytes:
        """Read the `length` bytes of a string, each of which may be a C escape sequence."""
        # Python has every escape sequence of C but \?, so the backslash is dropped from that one.
        parts = self._read_line(4 * max(0, length) + 2).split(b"\\\\")
        line = b"\\\\".join(part.replace(b"\\?", b"?") for part in parts)
        content = codecs.decode(line, "unicode_escape").encode("latin-1")
        if len(content) != length:
            raise CorruptDataError
        return content

    def read_numbers(self, number_type: NumberType, length: int) -> NDArray[np.float64]:
        """Read `length` numbers as float64."""
        read_number: Any = self.read_int if number_type == "i4" else self._read_double
        return np.fromiter((read_number() for _ in range(length)), np.float64, length)

    def read_raw_vector(self, length: int) -> NDArray[np.uint8]:
        """Read the `length` elements of a raw vector, which are hexadecimal."""
        lines = (self._read_line(_MAX_NUMBER_WIDTH) for _ in range(length))
        return np.fromiter((int(line, 16) for line in lines), np.uint8, length)

    def _read_double(self) -> float:
        line = self._read_line(_MAX_NUMBER_WIDTH)
        if line == b"NA":
            return float(_NA_REAL)
        return float.fromhex(line.decode()) if b"x" in line else float(line)

    def _read_line(self, max_length: int) -> bytes:
        line = self._readline(max_length)
        if not line.endswith(b"\n"):
            raise CorruptDataError
        return line.rstrip(b"\r\n")


def format_numbers(numbers: RValue, scipen: int) -> list[str | None]:
    """Return R's ``as.character`` of numbers under its option `scipen`, with None for NA.

    R defers that conversion, so a file may store the numbers instead of the text.
    """
    values = numbers.items.tolist()
    if numbers.kind != "double":
        return [None if math.isnan(value) else str(int(value)) for value in values]
    is_na = np.isnan(numbers.items) & (
        numbers.items.view(np.uint64).astype(np.uint32) == _NA_PAYLOAD
    )
    return [
        None if is_missing else format_double(value, scipen)
        for value, is_missing in zip(values, is_na.tolist(), strict=True)
    ]


def format_double(value: float, scipen: int = 0) -> str:
    """Return 15 significant digits, with an exponent if it saves over `scipen` characters."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(value).title()
    value += 0.0  # R writes -0.0 as 0.
    digit_count, exponent = _count_significant_digits(abs(value))
    scientific = f"{value:.{digit_count - 1}e}"
    # Without decimals, this has every digit of the integer, even beyond the fifteenth.
    fixed = f"{value:.{max(0, digit_count - exponent - 1)}f}"
    if exponent > _MAX_EXACT_POWER:
        fixed = fixed.rjust(exponent + 1 + (value < 0))
    text = fixed if len(fixed) <= len(scientific) + scipen else scientific
    return _TRAILING_ZEROS.sub(r"\1", text)


def _count_significant_digits(magnitude: float) -> tuple[int, int]:
    """Return the digit count without trailing zeros, and the exponent, after rounding."""
    mantissa, _, exponent = f"{magnitude:.{_SIGNIFICANT_DIGITS - 1}e}".partition("e")
    digits = mantissa.replace(".", "")
    power = _SIGNIFICANT_DIGITS - 1 - int(exponent)
    if abs(power) in _INEXACT_POWERS:
        scale = Fraction(float(10 ** abs(power))) ** (1 if power > 0 else -1)
        digits = str(round(Fraction(magnitude) * scale))
    return max(1, len(digits.rstrip("0"))), int(exponent)
