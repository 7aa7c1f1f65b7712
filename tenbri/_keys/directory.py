"""The keys directory itself: where it is, and the pins of the streams written from here."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress

from tenbri import _files
from tenbri._format.values import parse_pin, stream_id
from tenbri.errors import InvalidRequestError

from .floor import Floor, FloorFile
from .places import expected_pin, names_of, read_visits

PRIVATE_FOLDER = 0o700
PRIVATE_FILE = 0o600
TALLIES = "unrecorded"


class KeysDirectory:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        config = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
        path = path or os.environ.get("TENBRI_KEYS") or os.path.join(config, "tenbri", "keys")
        if "\0" in os.fspath(path):
            raise InvalidRequestError("keys: a directory's name cannot have a NUL character")
        self.path = os.path.abspath(os.path.expanduser(path))
        self._pins = os.path.join(self.path, "pins")
        self._places = os.path.join(self.path, "places")

    @property
    def option(self) -> str:
        """What a command needs so as to use this directory, in a shell with no settings."""
        is_usual = self.path == os.path.expanduser("~/.config/tenbri/keys")
        return "" if is_usual else f" --keys {shlex.quote(self.path)}"

    def check_apart_from(self, stream_path: str) -> None:
        ours, theirs = (os.path.join(os.path.realpath(p), "") for p in (self.path, stream_path))
        if ours.startswith(theirs) or theirs.startswith(ours):
            raise InvalidRequestError(
                f"the keys directory {self.path} and the stream {stream_path} must not contain "
                "each other: whoever is given the stream would get its keys"
            )

    def folder(self, stream: str) -> str:
        return os.path.join(self.path, stream.replace(":", "-"))

    def tallies(self, url: str) -> str:
        """Return where unrecorded calls are counted. The stream at `url` may not be known yet."""
        return os.path.join(self.path, TALLIES, names_of(url).place)

    def pins(self) -> dict[str, str]:
        """Return the fingerprint of the stream last written at each location."""
        return dict(self._pin_lines())

    def written_below(self, folder: str, depth: int) -> Iterator[str]:
        """Give the paths below `folder` where a stream was written, by whichever mount."""
        lines = self._pin_lines()
        listed = {pin for _, pin in lines}
        places = {names.place for names, pin in read_visits(self._places) if pin in listed}
        for parts in {tuple(url.split(os.sep)) for url, _ in lines if os.path.isabs(url)}:
            for levels in range(1, min(depth + 1, len(parts))):
                if names_of(path := os.path.join(folder, *parts[-levels:])).place in places:
                    yield path

    def pin_at(self, url: str) -> str | None:
        """Return the fingerprint of the stream that this machine expects at `url`."""
        return self._expected(url)[0]

    def set_pin(self, url: str, fingerprint: str) -> None:
        """Remember the stream at `url`, unless this directory is read-only."""
        expected, is_known_way = self._expected(url)
        if expected == fingerprint and is_known_way:
            return
        with suppress(OSError):
            if os.path.isabs(url):
                visit = " ".join([*names_of(url), fingerprint])
                _files.append_line(self._places, visit.encode(), PRIVATE_FILE)
            if self.pins().get(url) != fingerprint:  # last, as a place counts only with its pin
                _files.append_line(self._pins, os.fsencode(f"{url} {fingerprint}"), PRIVATE_FILE)

    def recall(self, url: str, pin: str | None) -> tuple[str | None, Floor | None]:
        """Return the pin to hold the stream at `url` to, and how far it is known to reach."""
        pin = pin or self.pin_at(url)
        if pin is None:
            return None, None
        return pin, FloorFile(self.folder(stream_id(pin)), url).read()

    def _expected(self, url: str) -> tuple[str | None, bool]:
        """Return the pin, and whether its stream has been written by this very way before."""
        lines = self._pin_lines()
        named = dict(lines).get(url)
        if not lines or not os.path.isabs(url):
            return named, True
        listed = {pin for _, pin in lines}  # to take a stream out of `pins` is to forget it
        visits = [visit for visit in read_visits(self._places) if visit[1] in listed]
        here = names_of(url)
        pin = expected_pin(here, named, visits)
        return pin, named is not None and (here, pin) in visits

    def _pin_lines(self) -> list[tuple[str, str]]:
        with _files.reporting(f"read {self._pins}"):
            try:
                with open(self._pins, encoding="utf-8-sig", errors="surrogateescape") as file:
                    lines = [line.strip() for line in file]
            except FileNotFoundError:
                return []
        found = []
        for number, line in enumerate(lines, 1):
            if "\0" in line.rstrip("\0"):  # a power cut can leave zeros at the end of a line
                raise InvalidRequestError(
                    f"{self._pins}, line {number}: it has a NUL character. "
                    "Repair the line, and save the file as UTF-8"
                )
            *location, pin = line.rstrip("\0").rsplit(None, 1) or [""]
            with suppress(InvalidRequestError):  # a line cut short, which the next writer replaces
                found += [(url, parse_pin(pin)) for url in location if not url.startswith("#")]
        return found
