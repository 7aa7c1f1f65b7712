"""The methods that give evidence to outsiders, and that look after a stream's keys."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from tenbri._evidence import data_keys, signing_keys
from tenbri._evidence.checkpoints import Checkpoint, parse_held, take_checkpoint
from tenbri._evidence.confirm import NOT_GIVEN, Confirmation, confirm, parse_claims
from tenbri._evidence.crosscheck import CrosscheckReport, Scope, crosscheck
from tenbri._evidence.digests import export_digest_key
from tenbri._evidence.receipts import make_receipt
from tenbri._evidence.reveal import Body, open_bodies
from tenbri._evidence.signing_keys import KeyInfo
from tenbri._evidence.stories import whole_story
from tenbri._evidence.tools import Tools, parse_tools
from tenbri._format.values import Json
from tenbri._handle import Handle
from tenbri._log.verifier import Progress
from tenbri._views.filters import parse_filters
from tenbri.errors import InvalidRequestError

from .base import Stream

_Path = str | os.PathLike[str]


class Evidence(Stream):
    """Each of these sees everything that this process has submitted so far."""

    def checkpoint(self, *, tsa: str | None = None) -> Checkpoint:
        """Seal the stream, and return a checkpoint for someone else to hold.

        Without the keys it is the newest stored one. `tsa` is the URL of an RFC 3161 authority.
        """
        return take_checkpoint(self._handle, tsa)

    def receipt(
        self,
        entry: int | str,
        *,
        checkpoint: Checkpoint | bytes | str | None = None,
        tsa: str | None = None,
    ) -> bytes:
        """Return a proof of the call that the entry with this seq or id belongs to.

        It is made under `checkpoint`, else a stored one that covers the call, else a new one.
        """
        held = None if checkpoint is None else parse_held(checkpoint)
        return make_receipt(self._drained(), entry, held, tsa)

    def confirm(
        self,
        entry: int | str,
        *,
        input: object = NOT_GIVEN,
        output: object = NOT_GIVEN,
        digest_keys: Sequence[bytes | str] = (),
    ) -> Confirmation:
        """Say whether a JSON value is the `input`, or the `output`, of the call of `entry`.

        Raise `NotFoundError` if the key is not at hand: that is not a mismatch.
        """
        if len(claims := parse_claims(input, output)) != 1:
            raise InvalidRequestError("confirm takes either input= or output=")
        return confirm(self._drained(), entry, claims[0], digest_keys)

    def reveal(self, entry: int | str) -> list[Body]:
        """Open the sealed bodies of the call that `entry` belongs to."""
        with closing(self._drained().view()) as view:
            return open_bodies(self._handle, whole_story(view, entry))

    def crosscheck(
        self,
        *transcripts: _Path,
        tools: Tools | None = None,
        all_sessions: bool | None = None,
        since: Any = None,
        until: Any = None,
        digest_keys: Sequence[bytes | str] = (),
        progress: Progress | None = None,
    ) -> CrosscheckReport:
        """Compare the stream with the CLI's own transcripts: files, or folders of them.

        `tools` is what the instrumentation was told to record. With `all_sessions`, the default
        if a folder is given, a recorded session that has no transcript is a finding.
        """
        if not (paths := [os.fspath(path) for path in transcripts]):
            raise InvalidRequestError("crosscheck needs a transcript, or a folder of them")
        whole = any(map(os.path.isdir, paths)) if all_sessions is None else all_sessions
        scope = Scope(whole, parse_tools(tools), parse_filters({"since": since, "until": until}))
        return crosscheck(self._drained(), paths, scope, digest_keys, progress)

    def erase(self, subject: str, *, reason: str, by: str | None = None) -> Json:
        """Destroy every key of `subject` for good, and return the note that records it.

        `by` is who asks: the logged-in user, unless given. After a failure, call it again.
        """
        return data_keys.erase(self._drained(), subject, reason, by)

    def list_keys(self) -> list[KeyInfo]:
        """Return the stream's signing keys, then the data keys that are here."""
        return signing_keys.list_keys(self._drained())

    def rotate_signing_key(self) -> Json:
        """Replace the stream key, and return the entry. The pin stays as it is."""
        return signing_keys.rotate(self._handle)

    def rotate_data_key(self, subject: str | None = None, *, by: str | None = None) -> Json:
        """Start a new epoch of the key of `subject`, or of the tenant. Return its note."""
        return data_keys.start_epoch(self._handle, subject, by)

    def voided_by(self, key_id: str, *, start: int | None = None) -> list[int]:
        """Return the seqs of the entries that `revoke_key` would void now."""
        return signing_keys.voided_by(self._drained(), key_id, start)

    def revoke_key(self, key_id: str, *, start: int | None = None, void: bool = False) -> Json:
        """Revoke a signing key from now on, or from entry `start`, and return the entry.

        If that voids entries, the stream never verifies past the first again, so it takes `void`.
        """
        return signing_keys.revoke(self._drained(), key_id, start, void)

    def export_digest_key(self, subject: str | None = None) -> str:
        """Return a secret that confirms the digests of `subject`, and opens none of its bodies."""
        return export_digest_key(self._handle, subject)

    def _drained(self) -> Handle:
        self._handle.drain()
        return self._handle
