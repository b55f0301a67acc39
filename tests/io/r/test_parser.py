import bz2
import contextlib
import gzip
import lzma
import struct
from compression import zstd
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rdata
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_equal

import pyintout as po
from pyintout.io.r.parser import parse_r, read_r_value

FILES = Path(__file__).parents[2] / "data" / "r"
HEADER = b"X\n" + struct.pack(">3i", 2, 0x40400, 0x20300)


@pytest.mark.parametrize("name", ["xdr", "version2", "ascii", "hexadecimal", "native"])
def test_each_format_gives_the_same_values(name):
    expected = {
        "text": ["a b?", "", None, 'back\\?slash\n"é"', "降水"],
        "number": [0.1, np.nan, -np.inf],
        "integer": [1, np.nan],
        "sorted": [1, 2, 3],
        "sequence": [5, 4, 3, 2, 1],
        "complex": 1 + 2j,
        "code": [None] * 6,
    }
    assert_equal(po.read_r(FILES / f"format_{name}.rds"), expected)


@pytest.mark.parametrize("module", [gzip, bz2, lzma, zstd])
def test_each_compression_is_read_and_its_truncation_detected(module):
    content = module.compress((FILES / "uncompressed.rds").read_bytes())
    assert parse_r(content, "x.rds").items.tolist() == [0.5, 1.5, 2.5]
    with pytest.raises(po.InputError, match=r"x\.rds.*truncated"):
        parse_r(content[:-1], "x.rds")


def test_zstd_as_r_writes_it():
    actual = po.read_r(FILES / "new_zstd.rds")
    assert actual.to_dict("list") == {"x_min": [1, 2, 3], "x_max": [4, 5, 6]}


@pytest.mark.parametrize("name", ["integer", "scipen 0", "scipen -3", "scipen 100"])
def test_deferred_strings_equal_the_text_that_r_gives(name):
    assert gzip.decompress((FILES / "number_text.rds").read_bytes()).count(b"deferred_string") == 1
    case = po.read_r(FILES / "number_text.rds")[name]
    assert case["deferred"].tolist() == case["text"].tolist()


def test_integer_ids_have_no_exponent():
    assert po.read_r(FILES / "id_intervals.rds")["id"].tolist() == ["100000", "200000", "5"]


def test_large_doubles_keep_every_digit_and_nan_is_not_missing():
    actual = po.read_r(FILES / "deferred_dbl.rds")[5:9].tolist()
    assert actual == ["123456789012345680", "1234567890123456", "0", "NaN"]


@pytest.mark.parametrize("file_format", ["xdr", "ascii"])
def test_a_table_written_by_rdata_round_trips(tmp_path, file_format):
    rng, row_count = np.random.default_rng(0), 140_000 if file_format == "xdr" else 100
    numbers = {"x": rng.normal(size=row_count).round(6), "n": rng.integers(-9, 9, row_count)}
    expected = pd.DataFrame(numbers, pd.RangeIndex(1, row_count + 1))
    rdata.write_rds(tmp_path / "x.rds", expected, file_format=file_format, compression=None)
    pd.testing.assert_frame_equal(po.read_r(tmp_path / "x.rds"), expected.reset_index(drop=True))


@pytest.mark.filterwarnings("ignore:Missing constructor")
@pytest.mark.parametrize("name", ["maint_idata.rds", "xts_prices.rds", "posixlt9.rds"])
def test_attributes_agree_with_rdata(name):
    node, expected = rdata.parser.parse_file(FILES / name).object.attributes, {}
    while node.value is not None:
        symbol = node.tag.referenced_object or node.tag
        attribute, node = node.value
        if attribute.info.type.name != "SYM":
            expected[symbol.value.value.decode()] = len(attribute.value)
    attributes = read_r_value(FILES / name).attributes
    assert {name: len(attributes[name].items) for name in expected} == expected != {}


@pytest.mark.parametrize(
    "start",
    [
        pytest.param(struct.pack(">2i", 14, 500_000_000), id="doubles"),
        pytest.param(struct.pack(">4i", 13, -1, 1, 0), id="long vector"),
        pytest.param(struct.pack(">2i", 16, 100_000_000), id="strings"),
        pytest.param(struct.pack(">4i", 16, 1, 9, 2_000_000_000), id="one string"),
        pytest.param(struct.pack(">2i", 19, 100_000_000), id="list"),
        pytest.param(struct.pack(">2i", 24, 2_000_000_000), id="raw"),
    ],
)
def test_an_oversized_object_is_rejected_from_its_length(monkeypatch, start):
    monkeypatch.setattr("pyintout._utils.memory.get_available_bytes", lambda: 10**9)
    with pytest.raises(po.TooLargeError, match=r"x\.rds needs at least [\d.]+ GB.*1\.00 GB"):
        parse_r(lzma.compress(HEADER + start), "x.rds")


def test_the_sizes_of_small_vectors_add_up(monkeypatch):
    monkeypatch.setattr("pyintout._utils.memory.get_available_bytes", lambda: 0)
    vector = struct.pack(">2i", 13, 100_000) + bytes(400_000)
    with pytest.raises(po.TooLargeError):
        parse_r(HEADER + struct.pack(">2i", 19, 20) + 20 * vector, "x.rds")


def test_deep_nesting_is_an_input_error():
    with pytest.raises(po.InputError, match="nested too deeply"):
        parse_r(HEADER + struct.pack(">2i", 19, 1) * 100_000, "x.rds")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", ["format_xdr.rds", "format_ascii.rds", "number_text.rds"])
@given(st.integers(0, 10**6), st.integers(0, 255))
def test_a_changed_byte_gives_a_value_or_an_input_error(name, position, byte):
    content = bytearray(gzip.decompress((FILES / name).read_bytes()))
    content[position % len(content)] = byte
    with contextlib.suppress(po.InputError):
        assert parse_r(bytes(content), name).kind
