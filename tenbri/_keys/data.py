"""Data keys: one series of epochs for the tenant, and one for each subject."""

import json
import os
import time
from collections.abc import Iterator
from hashlib import sha256
from itertools import count

from tenbri import _files
from tenbri._format import secrecy
from tenbri._format.values import Json, format_time
from tenbri.errors import InvalidRequestError, NoSessionKeyError, StoreRefusedError

from .directory import PRIVATE_FILE, PRIVATE_FOLDER

MAX_SUBJECT = 1024

_REMEMBERED = 1 << 14
_TRIES = 16
_TENANT_SECONDS = 0.001
"""How long a look at the tenant's files holds. Starting an epoch waits as long, so none misses it.

Each look hands the interpreter to another thread, which costs more than the digest.
"""
_MAX_FILE_BYTES = 1 << 30


class DataKeys:
    """Looks at the files at each use, so that an erasure or a new epoch reaches every writer."""

    def __init__(self, folder: str, stream: str, *, may_create: bool = True) -> None:
        self._may_create = may_create
        self._stream_folder = folder
        self._folder = os.path.join(folder, "data")
        self._stream = stream
        self._durable: set[int] = set()  # hashes, so that no erased key stays in memory
        self._tenant: tuple[str, str, bytes] | None = None
        """The files of its newest and next epochs, and its digest key, which is never erased."""
        self._tenant_holds_until = 0.0

    def epochs(self, subject: str | None) -> list[bytes]:
        """Return the keys of `subject` (None: the tenant), oldest first."""
        keys = []
        for epoch in count(1):
            found = self._read(self._file(subject, epoch))
            if found is None:
                break
            keys.append(bytes.fromhex(found["key"]))
        return keys

    def current(self, subject: str | None) -> bytes:
        """Return the durable key for new data, making the first epoch if there is none."""
        return self._newest(subject)[1]

    def digest_key(self, subject: str | None) -> bytes:
        """Return the digest key of `current(subject)`."""
        if subject is None and self._tenant is not None:
            file, successor, key = self._tenant
            if (now := time.monotonic()) < self._tenant_holds_until:
                return key
            if os.access(file, os.F_OK) and not os.access(successor, os.F_OK):
                self._tenant_holds_until = now + _TENANT_SECONDS
                return key
        epoch, data_key = self._newest(subject)
        key = secrecy.digest_key(data_key)
        if subject is None:
            self._tenant = self._file(None, epoch), self._file(None, epoch + 1), key
        return key

    def is_ready(self, subject: str) -> bool:
        """Say whether `current(subject)` would return with nothing to make or sync."""
        keys = self.epochs(subject)
        return bool(keys) and hash(keys[-1]) in self._durable

    def _newest(self, subject: str | None) -> tuple[int, bytes]:
        is_ours, keys = False, self.epochs(subject)
        for _ in range(0 if keys else _TRIES):  # an erasure may take it away again
            is_ours = self.start(subject, 1)
            if keys := self.epochs(subject):
                break
        if not keys:
            raise self._unreadable(subject, 1)
        if (mark := hash(keys[-1])) not in self._durable:
            if not is_ours or len(keys) > 1:
                with _files.reporting(f"sync {self._folder}"):
                    _files.sync_name(self._base(subject))
            if len(self._durable) >= _REMEMBERED:
                self._durable.clear()
            self._durable.add(mark)
        return len(keys), keys[-1]

    def start(self, subject: str | None, epoch: int) -> bool:
        """Make a key durably. Return False if that epoch exists."""
        self.check_held()
        if not self._may_create:
            whose = "the tenant" if subject is None else "that subject"
            raise NoSessionKeyError(
                f"read-only: {whose} has no key here (it is new, or erased), "
                "and a stream opened with read_only=True makes none"
            )
        if subject is not None and epoch == 1 and len(subject) > MAX_SUBJECT:
            raise InvalidRequestError(
                f"a subject is at most {MAX_SUBJECT:,} characters, and this has {len(subject):,}"
            )
        about: Json = {"stream": self._stream} | ({} if subject is None else {"subject": subject})
        about |= {"epoch": epoch, "created": format_time(time.time_ns() // 1_000_000)}
        text = json.dumps({**about, "key": os.urandom(32).hex()}, indent=2, ensure_ascii=False)
        with _files.reporting(f"save a data key in {self._folder}"):
            _files.make_directories(self._folder, PRIVATE_FOLDER, within=self._stream_folder)
            is_ours = _files.create(self._file(subject, epoch), text.encode(), PRIVATE_FILE)
        if subject is None and epoch > 1:
            time.sleep(_TENANT_SECONDS)
        return is_ours

    def start_next(self, subject: str | None) -> int:
        """Make the key of a new epoch durably, and return its number."""
        for _ in range(_TRIES):  # another process may have just started that one
            if self.start(subject, epoch := len(self.epochs(subject)) + 1):
                return epoch
        raise self._unreadable(subject, epoch)

    def holds(self, subject: str) -> bool:
        """Say whether anything of the keys of `subject` is here, even half erased."""
        mark = os.path.basename(self._base(subject))
        return any(mark in name for name in self._names())

    def erase(self, subject: str) -> int:
        """Destroy every key of `subject`, and return how many there were."""
        mark = os.path.basename(self._base(subject))
        # Newest first, so that a crash leaves a series from 1. Scratch copies go too.
        doomed = sorted((n for n in self._names() if mark in n), key=lambda n: (len(n), n))
        with _files.reporting(f"erase a data key in {self._folder}"):
            for name in reversed(doomed):
                _files.shred(os.path.join(self._folder, name))
        return sum(name.endswith(".json") for name in doomed)

    def describe(self) -> Iterator[Json]:
        """Give the subject, epoch and creation time of each key."""
        for name in sorted(self._names()):
            if name.endswith(".json") and (found := self._read(os.path.join(self._folder, name))):
                yield {member: found.get(member) for member in ("subject", "epoch", "created")}

    def placed(self, subject: str) -> str:
        """Return when the first key of `subject` was made here, or last copied or moved here.

        It is empty if the file system does not tell.
        """
        folders = self._folder, self._stream_folder, os.path.dirname(self._stream_folder)
        try:
            times = [os.stat(self._file(subject, 1)).st_ctime_ns]
            # A new file in a folder changes both its times. Moving the folder changes only one.
            stats = map(os.stat, folders)
            times += (stat.st_ctime_ns for stat in stats if stat.st_ctime_ns > stat.st_mtime_ns)
        except OSError:
            return ""
        return format_time(max(times) // 1_000_000)

    def check_held(self) -> None:
        if not os.path.isdir(self._stream_folder):
            raise read_only(self._stream, self._stream_folder)

    def _unreadable(self, subject: str | None, epoch: int) -> StoreRefusedError:
        path = self._file(subject, epoch)
        return StoreRefusedError(f"cannot make the key {path}: something unreadable has its name")

    def _names(self) -> list[str]:
        with _files.reporting(f"list {self._folder}"):
            return os.listdir(self._folder) if os.path.isdir(self._folder) else []

    def _file(self, subject: str | None, epoch: int) -> str:
        return f"{self._base(subject)}{epoch}.json"

    def _base(self, subject: str | None) -> str:
        if subject is None:
            return self._folder + "/tenant."
        try:
            if subject:
                return f"{self._folder}/s-{sha256(subject.encode()).hexdigest()}."
        except AttributeError, UnicodeError:
            pass
        raise InvalidRequestError("a subject is a string of text, and not an empty one")

    def _read(self, path: str) -> Json | None:
        try:
            data = _files.read(path, 0, _MAX_FILE_BYTES)
        except OSError as error:
            raise _files.unavailable(f"read {path}", error) from error
        if data is None:
            return None
        try:
            found: Json = json.loads(data)
            if len(bytes.fromhex(found["key"])) == 32:
                return found
        except ValueError, KeyError, TypeError, RecursionError:
            pass
        raise InvalidRequestError(f"the data key {path} is damaged, or half erased")


def read_only(stream: str, folder: str) -> NoSessionKeyError:
    return NoSessionKeyError(f"read-only: no stream key for {stream} in {os.path.dirname(folder)}")
