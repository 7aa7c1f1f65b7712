"""Finding the CLI's transcript files, and reading them a line at a time."""

import json
import os
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO, NoReturn

import msgspec

from tenbri import _files
from tenbri._format.values import Json
from tenbri.errors import InvalidRequestError, NotFoundError

from .sessions import Span

MAX_LINE_BYTES = 1 << 28


def find_transcripts(paths: Iterable[str]) -> list[TranscriptFile]:
    """Return each file once. A session brings its subagents."""
    found: dict[str, tuple[str, bool]] = {}
    for path in paths:
        if not os.path.exists(path):
            raise NotFoundError(f"no transcript at {path}")
        folder = path
        if not os.path.isdir(path):
            found[os.path.realpath(path)] = path, True
            folder = os.path.splitext(path)[0]
        for file in _under(folder) if os.path.isdir(folder) else ():
            found.setdefault(os.path.realpath(file), (file, False))
    return [TranscriptFile(*each) for each in found.values()]


@dataclass(frozen=True, slots=True)
class TranscriptFile:
    """A `Source`."""

    name: str
    was_named: bool

    def skim(self) -> Iterator[tuple[int, int, Json | None]]:
        number = offset = 0
        with self._opened() as file:
            while line := file.readline(MAX_LINE_BYTES + 1):
                number += 1
                if len(line) > MAX_LINE_BYTES:
                    message = f"longer than the limit of {MAX_LINE_BYTES:,} bytes"
                    raise InvalidRequestError(f"{self.name}, line {number}: {message}")
                row = _decode(line)
                if row is not None or line.removeprefix(BOM_UTF8).strip():
                    yield number, offset, row
                offset += len(line)

    def rows(self, spans: Iterable[Span]) -> Iterator[tuple[int, Json]]:
        with self._opened() as file:
            for span in spans:
                file.seek(span.offset)
                for number in range(span.first, span.last + 1):
                    if (row := _decode(file.readline(MAX_LINE_BYTES))) is not None:
                        yield number, row

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        with _files.reporting(f"read {self.name}"), open(self.name, "rb") as file:
            if not file.seekable():
                raise InvalidRequestError(f"{self.name} is read twice: save it to a file first")
            yield file


def _decode(line: bytes) -> Json | None:
    try:
        try:
            row = msgspec.json.decode(line)
        except ValueError:  # slower, but it takes lone surrogates, as the CLI does
            row = json.loads(line.decode("utf-8-sig"))
    except ValueError, RecursionError:
        return None
    return row if isinstance(row, dict) else None


def _under(folder: str) -> Iterator[str]:
    def refuse(error: OSError) -> NoReturn:
        raise _files.unavailable(f"list {error.filename}", error)

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        yield from (os.path.join(parent, name) for name in sorted(names) if name.endswith(".jsonl"))
