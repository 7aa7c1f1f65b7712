"""A stream's signing keys on this machine."""

import json
import os
import shlex
import stat
from contextlib import suppress

from tenbri import _files
from tenbri._format.keyring import Key
from tenbri._format.signing import Signer, short_name
from tenbri.errors import InvalidRequestError

from .directory import PRIVATE_FILE, PRIVATE_FOLDER, TALLIES


class Signers:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._held: dict[bytes, Signer] = {}

    def find(self, key: Key) -> Signer | None:
        """Return the private half of `key`, if it is here."""
        signer = self._held.get(key.public)
        if signer is None and (signer := self._load(key)) is not None:
            self._held[key.public] = signer
        return signer

    def is_stream_key(self, key: Key) -> bool:
        """Say whether `key` was saved here as a stream key, whatever its bearer claims."""
        try:
            about = json.loads(_files.read(self._base(key.pub) + ".json", 0, 4096) or b"")
            return bool(about["role"] == "stream" and about["pub"] == key.pub)
        except OSError, ValueError, KeyError, TypeError:
            return False

    def save(self, signer: Signer, not_after: str | None = None) -> None:
        """Store a new key durably: a session key if it has `not_after`, else a stream key."""
        role = "session" if not_after else "stream"
        about = {"id": signer.id, "role": role, "pub": signer.pub}
        about |= {"not_after": not_after} if not_after else {}
        text = json.dumps({**about, "backend": "file"}, indent=2)
        base = self._base(signer.pub)
        with _files.reporting(f"save a key in {self.folder}"):
            home = os.path.dirname(self.folder)
            _files.make_directories(self.folder, PRIVATE_FOLDER, within=home)
            if role == "stream" and {*os.listdir(home)} <= {os.path.basename(self.folder), TALLIES}:
                _files.hide_from_git(home)  # a new keys directory, with nothing of the user's
            _files.create(base + ".secret", signer.seed.hex().encode(), PRIVATE_FILE)
            _files.create(base + ".json", text.encode(), PRIVATE_FILE)

    def hold(self, signer: Signer) -> None:
        """Keep a key for the life of this process, whether or not it could be saved."""
        self._held[bytes.fromhex(signer.pub[8:])] = signer

    def keep_note(self, name: str, data: bytes) -> None:
        """Write a file that can be made again, unless the directory is read-only."""
        with suppress(OSError):
            _files.replace(os.path.join(self.folder, name), data, PRIVATE_FILE, durable=False)

    def _base(self, pub: str) -> str:
        return os.path.join(self.folder, short_name(pub))

    def _load(self, key: Key) -> Signer | None:
        path = self._base(key.pub) + ".secret"
        with _files.reporting(f"read the key {path}"):
            data = _files.read(path, 0, 1024)
            if data is None:
                return None
            file, folder = os.stat(path), os.stat(self.folder)
        if _files.IS_POSIX and file.st_mode & _forbidden_bits(file, folder):
            raise InvalidRequestError(
                f"the signing key {path} is open to other users (mode {file.st_mode & 0o777:o}): "
                f"run chmod 600 {shlex.quote(self.folder)}/*.secret",
                reason="insecure_key",
            )
        try:
            signer = Signer(bytes.fromhex(data.decode("utf-8-sig")), id=key.id)
        except ValueError:
            signer = None
        if signer is None or signer.pub != key.pub:
            raise InvalidRequestError(f"{path} is damaged: it is not the seed of key {key.id}")
        return signer


def _forbidden_bits(key: os.stat_result, folder: os.stat_result) -> int:
    """Return the mode bits that would open `key` to someone other than this service."""
    # Kubernetes' fsGroup, at each mount, gives a volume to a group of the pod's: it opens every
    # file and folder to that group, and sets the folders' setgid bit.
    group_folder = stat.S_ISGID | stat.S_IRGRP | stat.S_IXGRP
    if folder.st_mode & group_folder == group_folder and key.st_gid == folder.st_gid:
        is_member = key.st_gid in (os.getegid(), *os.getgroups())
        if is_member or os.geteuid() == 0:
            return 0o007
    # A mounted secret belongs to root, and is handed to the process through its group.
    return 0o027 if key.st_uid == 0 != os.geteuid() else 0o077
