"""Atomic writing, and reading with size-bounded decompression."""

import errno
import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from os import PathLike
from pathlib import Path
lazy import bz2
lazy import gzip
lazy import lzma
lazy import shutil
lazy import zlib
lazy from compression import zstd

from pyintout._utils.memory import check_available_memory, get_max_allocation_size
from pyintout.exceptions import InputError, Message, TooLargeError

_CHUNK_SIZE = 1 << 20
# Decompression continues this far past the memory limit, to report the size of the content.
_MAX_MEASURED_SIZE = 1 << 29


def check_writable(path: str | PathLike[str]) -> None:
    """Raise OSError if `write_atomically` could not write `path`, or must not replace it."""
    target, directory = Path(os.path.realpath(path)), Path(path).parent
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: directory '{directory}' does not exist")
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it is not a regular file")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"cannot write {path}: it is read-only")
    if sys.platform == "win32" and target.exists():
        try:
            # This changes nothing, but needs the same exclusive access as replacing the file.
            target.rename(target)
        except PermissionError:
            raise PermissionError(
                f"cannot write {path}: it is open in another program, or may not be replaced; "
                "close it or choose another name"
            ) from None
    try:
        with _create_temporary_path(target) as temporary_path:
            temporary_path.touch()
    except OSError as error:
        is_name_invalid = error.errno in (errno.ENAMETOOLONG, errno.EINVAL)
        problem = "invalid name" if is_name_invalid else f"directory '{directory}' is not writable"
        raise OSError(f"cannot write {path}: {problem} ({error.strerror})") from None


@contextmanager
def write_atomically(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` only if the block succeeds."""
    check_writable(path)
    target = Path(path).resolve()
    with _create_temporary_path(target) as temporary_path:
        try:
            yield temporary_path
        except OSError as error:
            # A failed write, as on a full disk, names no file.
            if error.strerror and error.filename is None:
                error.filename = os.fspath(path)
            raise
        if target.exists():
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)


def read_decompressed(path: str | PathLike[str], memory_factor: float, hint: Message) -> bytes:
    """Return the content of a plain, gzip, bzip2, xz or Zstandard file.

    The caller needs `memory_factor` bytes of memory per byte of content. If that is not
    available, `TooLargeError` is raised, with `hint`, before the content has been allocated.
    """
    description = f"reading {path}"
    with Path(path).open("rb") as file, open_decompressed(file, str(path)) as stream:
        if stream is file and file.seekable():
            size = os.fstat(file.fileno()).st_size
            check_available_memory(int(size * memory_factor), description, hint)
            return file.read()
        content, size = io.BytesIO(), 0
        max_size = get_max_allocation_size() / memory_factor
        while size < max_size + _MAX_MEASURED_SIZE and (chunk := stream.read(_CHUNK_SIZE)):
            size += len(chunk)
            if size <= max_size:
                content.write(chunk)
        if size > max_size:
            quantifier = "more than " if stream.read(1) else ""
            raise TooLargeError(
                t"{description} needs {quantifier}{size * memory_factor / 1e9:,.2f} GB of memory, "
                t"and {max_size * memory_factor / 1e9:,.2f} GB is available. {hint}"
            )
        return content.getvalue()


@contextmanager
def open_decompressed(file: io.BufferedReader, name: str) -> Iterator[io.BufferedIOBase]:
    """Yield a stream of the content of `file`; its signature identifies the compression."""
    signature = file.peek(10)[:10]
    stream: io.BufferedIOBase
    if signature.startswith(b"\x1f\x8b"):
        stream = gzip.GzipFile(fileobj=file)
    elif signature.startswith(b"BZh") and signature[4:] in (b"1AY&SY", b"\x17rE8P\x90"):
        stream = bz2.BZ2File(file)
    elif signature.startswith(b"\xfd7zXZ\x00"):
        stream = lzma.LZMAFile(file)  # noqa: SIM115
    elif signature.startswith((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")):
        stream = zstd.ZstdFile(file)
    else:
        yield file
        return
    try:
        with stream:
            yield stream
    except (EOFError, OSError, lzma.LZMAError, zlib.error, zstd.ZstdError) as error:
        raise InputError(
            f"cannot decompress {name}: it is truncated or corrupt ({error})"
        ) from None


@contextmanager
def _create_temporary_path(target: Path) -> Iterator[Path]:
    """Yield a path with the name of `target`, in a temporary directory on its file system."""
    directory = target.parent / f".pyintout-{os.urandom(6).hex()}"
    # On Windows, mode 0o700 sets an owner-only ACL, which a file keeps when it is moved out.
    directory.mkdir(0o777 if sys.platform == "win32" else 0o700)
    try:
        yield directory / target.name
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def check_output_paths(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Raise an error unless each output is writable, and differs from the inputs and the others."""
    for path in outputs:
        for input_path in inputs:
            if _is_same_file(path, input_path):
                raise InputError(f"cannot write {path}: it is an input; choose another name")
            # A directory is read as one Parquet table, of which the output would become a part.
            if input_path.is_dir() and path.resolve().is_relative_to(input_path.resolve()):
                raise InputError(f"cannot write {path}: it is in the input directory {input_path}")
        check_writable(path)
    for first, second in combinations(outputs, 2):
        if _is_same_file(first, second):
            raise InputError(f"cannot write two outputs to {second}; give each its own name")


def _is_same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return os.path.normcase(first.resolve()) == os.path.normcase(second.resolve())
