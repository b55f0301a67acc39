import bz2
import errno
import gzip
import lzma
import os
from compression import zstd
from types import SimpleNamespace

import pytest

from pyintout._utils.files import check_writable, read_decompressed, write_atomically
from pyintout.exceptions import InputError, TooLargeError


@pytest.fixture
def path(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    return tmp_path / "out.csv"


def test_a_failed_write_leaves_only_the_old_file(path):
    def write_partially():
        with write_atomically(path) as temporary_path:
            temporary_path.write_text("partial")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_partially()
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_a_read_only_file_is_not_replaced(path, monkeypatch):
    # Permissions do not apply to root, who may be running the tests.
    monkeypatch.setattr("os.access", lambda *_: False)
    with pytest.raises(PermissionError, match="read-only"), write_atomically(path) as temporary:
        temporary.write_text("new")
    assert path.read_text() == "old"


def test_check_writable_rejects_a_name_that_is_too_long(tmp_path):
    with pytest.raises(OSError, match="cannot write"):
        check_writable(tmp_path / ("x" * 300))


@pytest.mark.parametrize("module", [gzip, bz2, lzma, zstd])
def test_read_decompressed_joins_streams_and_detects_truncation(path, module):
    content = module.compress(b"a,b\n") + module.compress(b"1,2\n")
    path.write_bytes(content)
    assert read_decompressed(path, 4, "") == b"a,b\n1,2\n"
    path.write_bytes(content[:-3])
    with pytest.raises(InputError, match=r"out\.csv: it is truncated or corrupt"):
        read_decompressed(path, 4, "")


def test_text_that_starts_like_a_signature_is_not_decompressed(path):
    path.write_bytes(b"BZh1,BZh2\n1,2\n")
    assert read_decompressed(path, 4, "") == path.read_bytes()


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_oversized_content_is_rejected_with_the_size_needed(path, monkeypatch, compress):
    monkeypatch.setattr("pyintout._utils.memory.get_available_bytes", lambda: 10**8)
    path.write_bytes(compress(bytes(3_000_000)))
    with pytest.raises(TooLargeError, match=r"needs 0\.30 GB .* 0\.10 GB is available\. Split it"):
        read_decompressed(path, 100, "Split it.")


def test_a_write_error_names_the_file(path):
    with pytest.raises(OSError, match=r"No space left.*out\.csv"), write_atomically(path):
        raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(("platform", "is_private"), [("win32", False), ("linux", True)])
def test_temporary_directory_has_no_owner_only_acl_on_windows(
    path, monkeypatch, platform, is_private
):
    # On Windows, os.mkdir turns exactly the mode 0o700 into an ACL that files inherit.
    modes, create_directory = set(), os.mkdir
    monkeypatch.setattr("os.mkdir", lambda path, mode: modes.add(mode) or create_directory(path))
    monkeypatch.setattr("pyintout._utils.files.sys", SimpleNamespace(platform=platform))
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
    assert [mode == 0o700 for mode in modes] == [is_private]
    assert [file.read_text() for file in path.parent.iterdir()] == ["new"]
