"""Files that a person hands to a command, and files that a command hands back."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from tenbri.errors import InvalidRequestError


def read_text(path: str, limit: int) -> str:
    """Return a UTF-8 file, or standard input for `-`, without a BOM and with plain line feeds."""
    if not path:
        raise InvalidRequestError("expected the name of a file to read, not ''")
    source = sys.stdin.fileno() if path == "-" else path
    try:
        with open(source, encoding="utf-8-sig", closefd=path != "-") as file:
            text = file.read(limit + 1)
    except UnicodeDecodeError:
        raise InvalidRequestError(f"{path} is not UTF-8 text: save it with that encoding") from None
    if "\0" in text:
        raise InvalidRequestError(f"{path} has a NUL character: save it as UTF-8 text")
    if len(text) > limit:
        raise InvalidRequestError(f"{path} is longer than the limit of {limit:,} characters")
    return text


@contextmanager
def writing(path: str | None, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Give a file that replaces `path` only if the block ends well. None or `-` is stdout."""
    if path is None or path == "-":
        yield sys.stdout.buffer
        return
    if not os.path.basename(path):
        raise InvalidRequestError(f"expected the name of a file to write, not {path!r}")
    if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe
        with open(path, "wb") as file:
            yield file
        return
    folder, name = os.path.split(os.path.realpath(path))
    scratch = os.path.join(folder, f".{name}.{os.urandom(6).hex()}.tmp")
    try:
        with open(scratch, "xb", opener=lambda at, flags: os.open(at, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(scratch, os.path.join(folder, name))
    except OSError as error:
        error.filename = path if error.filename in (scratch, None) else error.filename
        raise
    finally:
        with suppress(OSError):
            os.unlink(scratch)


@contextmanager
def writing_folder(path: str) -> Iterator[str]:
    """Give a folder whose files go to `path`, new or empty, only if the block ends well."""
    real = os.path.realpath(path)
    if not path or (os.path.lexists(real) and (not os.path.isdir(real) or os.listdir(real))):
        raise InvalidRequestError(f"expected a new or empty folder to write to, not {path!r}")
    scratch = os.path.join(os.path.dirname(real), f".tenbri-{os.urandom(6).hex()}.tmp")
    is_there = os.path.isdir(real)
    if is_there:  # it may be a mount, or the working directory, so it is filled and not replaced
        scratch = os.path.join(real, os.path.basename(scratch))
    try:
        os.makedirs(scratch)
        yield scratch
        for name in os.listdir(scratch) if is_there else ():
            os.rename(os.path.join(scratch, name), os.path.join(real, name))
        if not is_there:
            os.rename(scratch, real)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def check_outside(path: str, url: str) -> None:
    """Refuse to write a file among a stream's own, where it could replace one."""
    if path != "-" and (os.path.realpath(path) + os.sep).startswith(os.path.realpath(url) + os.sep):
        raise InvalidRequestError(f"{path} is inside the stream {url}: save it elsewhere")
