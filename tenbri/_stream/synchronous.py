"""`Tenbri`: a stream whose methods block."""

from __future__ import annotations  # or inspect.signature() fails on what is imported late

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any

from tenbri._admin import data_keys, signing_keys
from tenbri._admin.signing_keys import KeyInfo
from tenbri._admin.witnesses import checkpoint_key
from tenbri._calls.tools import Tools, parse_tools
from tenbri._calls.waits import BLOCKING, run_through
from tenbri._format.pruning import Pruning
from tenbri._format.values import Json, parse_pin
from tenbri._handle import Handle
from tenbri._keys.directory import KeysDirectory
from tenbri._log.read import verifier
from tenbri._log.read.verifier import Progress, VerifyReport
from tenbri._log.witness.client import Witness, parse_witnesses
from tenbri._proofs.checkpoints import Checkpoint, parse_held, take_checkpoint
from tenbri._proofs.confirm import NOT_GIVEN, Confirmation, confirm, parse_claims
from tenbri._proofs.exported_keys import export_key
from tenbri._proofs.receipts import make_receipt
from tenbri._proofs.reveal import Body, Opener, parse_body_keys
from tenbri._proofs.stories import whole_story
from tenbri._recorder.local import LocalRecorder
from tenbri._stores.location import Location, open_store
from tenbri._stores.signer import SignerStore
from tenbri._views.filters import parse_filters, parse_retention
from tenbri._views.reading import Reading
from tenbri._views.rows import Call, Match
from tenbri._views.turns import Turn, turns
from tenbri.errors import InvalidRequestError

from .base import Stream, intent_draft, outcome_draft
from .health import Health, examine
from .settings import Settings

if TYPE_CHECKING:
    from tenbri._admin.prune.steps import PruningPlan
    from tenbri._claude.crosscheck.compare import CrosscheckReport
    from tenbri._views.view import View

_Path = str | os.PathLike[str]


class Tenbri(Stream):
    """An open stream. Any thread may use it, and so may a forked child.

    A method that reads sees everything that this process has submitted so far.
    """

    @classmethod
    def open(
        cls,
        location: Location,
        *,
        keys: str | os.PathLike[str] | None = None,
        key: str | None = None,
        create: bool = False,
        read_only: bool = False,
        timeout: float = 10.0,
        witnesses: Sequence[str | Witness] = (),
    ) -> Tenbri:
        """Open the stream at `location`, held to the pin `key`. Without its keys it is read-only.

        `create` makes the stream if there is none, and refuses one that is broken. A write gives
        up after `timeout` seconds. Its checkpoints go to `witnesses`, each `KEY@URL`.
        """
        return open_stream(
            location,
            keys=keys,
            key=key,
            create=create,
            read_only=read_only,
            timeout=timeout,
            witnesses=witnesses,
        )

    def append(self, draft: Mapping[str, Any], *, body: bytes | None = None) -> Json:
        """Store `draft` durably and return the entry. One with its own `id` is safe to retry."""
        return self.submit(draft, body=body).result(self._patience)

    def intent(self, *, body: bytes | None = None, **fields: Any) -> Json:
        """Record that `principal` is about to do `action`. It is durable on return."""
        return self.append(intent_draft(fields), body=body)

    def outcome(
        self,
        intent: Mapping[str, Any] | str,
        status: str,
        *,
        body: bytes | None = None,
        **fields: Any,
    ) -> Json:
        """Close `intent` (the entry or its id) as `ok`, `error`, `refused` or `unknown`."""
        return self.append(outcome_draft(intent, status, fields), body=body)

    def health(self, timeout: float = 2.0) -> Health:
        """Say whether a write would succeed now, within `timeout` seconds, and if not, why."""
        return run_through(examine(self._recorder, BLOCKING, timeout))

    def flush(self) -> None:
        """Wait for what was submitted, and move HEAD over it."""
        if (pending := self._recorder.flush()) is not None:
            pending.result(self._patience)

    def close(self) -> None:
        """Flush and write a checkpoint. Reading still works afterwards."""
        if (pending := self._recorder.close()) is not None:
            pending.result(self._patience)

    def query(self, /, **filters: Any) -> list[Match]:
        """Return the entries that pass every filter, oldest first. Raise if it is broken."""
        return list(self.iter_query(**filters))

    def calls(self, /, **filters: Any) -> list[Call]:
        """Return one row for each tool call that passes every filter, oldest first."""
        return list(self.iter_calls(**filters))

    def iter_query(self, *, progress: Progress | None = None, **filters: Any) -> Iterator[Match]:
        """Like `query()`, in bounded memory. What precedes a break comes before the error."""
        parsed = parse_filters(filters)
        with closing(self._view(progress)) as view:
            yield from Reading([view], parsed).matches()
            view.check()

    def iter_calls(self, *, progress: Progress | None = None, **filters: Any) -> Iterator[Call]:
        """Like `calls()`, in bounded memory. What precedes a break comes before the error."""
        parsed = parse_filters(filters)
        with closing(self._view(progress)) as view:
            yield from Reading([view], parsed).calls()
            view.check()

    def turns(self, /, **filters: Any) -> list[Turn]:
        """Return the turns that pass every filter, oldest first. Raise if the stream is broken."""
        parsed = parse_filters(filters)
        with closing(self._view()) as view:
            view.check()
            return list(turns(Reading([view], parsed)))

    def story(self, entry: int | str) -> list[Match]:
        """Return the entry with this seq or id, and the other entries of its call."""
        with closing(self._view()) as view:
            view.check()
            return view.story(entry)

    def verify(
        self,
        key: str | None = None,
        *,
        quick: bool = False,
        checkpoints: Sequence[Checkpoint | bytes | str] = (),
        witnesses: Sequence[str] = (),
        quorum: int | None = None,
        retention: timedelta | str | None = None,
        progress: Progress | None = None,
    ) -> VerifyReport:
        """Check the whole stream against the pin `key`, and against `checkpoints` held elsewhere.

        `quick` checks only the signatures that, with the hash chain, authenticate the rest.
        `quorum` of `witnesses` (all, unless given) must have cosigned. Each is a `KEY`, or
        `KEY@URL` to ask the witness what it has seen. With `retention`, such as `180d`, it fails
        if anything younger was pruned.
        """
        handle = self._handle
        key = handle.key if key is None else parse_pin(key)
        held = [parse_held(note) for note in checkpoints]
        self._recorder.drain()
        return verifier.verify(
            handle.store,
            key,
            handle.home,
            quick=quick,
            held=held,
            witnesses=parse_witnesses(witnesses),
            quorum=quorum,
            retention=None if retention is None else parse_retention(retention),
            progress=progress,
        )

    def checkpoint(self, *, tsa: str | None = None) -> Checkpoint:
        """Seal the stream, and return a checkpoint for someone else to hold.

        Without the keys it is the newest stored one. `tsa` is the URL of an RFC 3161 authority.
        """
        return take_checkpoint(self._handle, tsa)

    def checkpoint_key(self, *, new: bool = False) -> str:
        """Return the public key by which witnesses know the stream, naming one if need be."""
        return checkpoint_key(self._drained(), new)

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
        system_prompt: object = NOT_GIVEN,
        digest_keys: Sequence[bytes | str] = (),
    ) -> Confirmation:
        """Say whether a JSON value is the `input`, or the `output`, of the call of `entry`.

        For a turn, these are its prompt and its reply, and it has a `system_prompt` too.
        Raise `NotFoundError` if the key is not at hand: that is not a mismatch.
        """
        if len(claims := parse_claims(input, output, system_prompt)) != 1:
            raise InvalidRequestError("confirm takes either input= or output=, or system_prompt=")
        return confirm(self._drained(), entry, claims[0], digest_keys)

    def reveal(self, entry: int | str, *, body_keys: Sequence[bytes | str] = ()) -> list[Body]:
        """Open the sealed bodies of the call that `entry` belongs to.

        `body_keys` are what `export_body_key()` gave, for where the stream's keys are not.
        """
        opener = Opener(self._handle, parse_body_keys(body_keys, [self.id]))
        with closing(self._drained().view()) as view:
            return opener.open(match.entry for match in whole_story(view, entry))

    def crosscheck(
        self,
        *transcripts: _Path,
        session_store: object = None,
        project_key: str | None = None,
        session_ids: Sequence[str] = (),
        tools: Tools | None = None,
        all_sessions: bool | None = None,
        since: Any = None,
        until: Any = None,
        digest_keys: Sequence[bytes | str] = (),
        progress: Progress | None = None,
    ) -> CrosscheckReport:
        """Compare the stream with the CLI's own transcripts: files, or folders of them.

        It also reads the sessions under `project_key` in the SDK's `session_store`: all of them, or
        `session_ids`. `tools` is what the instrumentation was told to record. With `all_sessions`,
        the default for a folder or a whole project, a session without a transcript is a finding.
        """
        # A process that only records never needs these.
        from tenbri._claude.crosscheck.compare import Coverage, crosscheck
        from tenbri._claude.crosscheck.session_store import parse_stored

        stored = parse_stored(session_store, project_key, session_ids)
        if not (paths := [os.fspath(path) for path in transcripts]) and stored is None:
            raise InvalidRequestError("crosscheck needs a transcript, a folder or a session_store")
        is_all = any(map(os.path.isdir, paths)) or (stored is not None and not session_ids)
        whole = is_all if all_sessions is None else all_sessions
        scope = Coverage(whole, parse_tools(tools), parse_filters({"since": since, "until": until}))
        return crosscheck(self._drained(), paths, stored, scope, digest_keys, progress)

    def erase(self, subject: str, *, reason: str, by: str | None = None) -> Json:
        """Destroy every key of `subject` for good, and return the note that records it.

        `by` is who asks: the logged-in user, unless given. After a failure, call it again.
        """
        return data_keys.erase(self._drained(), subject, reason, by)

    def prune(
        self, before: date | timedelta | str, *, by: str | None = None, archive: _Path | None = None
    ) -> Pruning | None:
        """Delete the entries older than `before`, and their bodies. Return None if there are none.

        A call goes whole or stays whole. `archive` is a folder that first gets a copy of the
        stream. After a failure, call it again.
        """
        with closing(plan_pruning(self, before, by, archive)) as plan:
            return plan.carry_out()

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
        return export_key(self._handle, subject, bodies=False)

    def export_body_key(self, subject: str | None = None) -> str:
        """Return a secret that opens the bodies of `subject` too. It signs nothing."""
        return export_key(self._handle, subject, bodies=True)

    def __enter__(self) -> Tenbri:
        return self

    def __exit__(self, *exc: object) -> None:
        self.close()

    def _drained(self) -> Handle:
        self._recorder.drain()
        return self._handle

    def _view(self, progress: Progress | None = None) -> View:
        return self._drained().view(progress)


def open_stream(
    location: Location,
    *,
    keys: _Path | None = None,
    key: str | None = None,
    create: bool = False,
    read_only: bool = False,
    timeout: float = 10.0,
    settings: Settings | None = None,
    witnesses: Sequence[str | Witness] = (),
    is_idle: bool = False,
) -> Tenbri:
    """Like `Tenbri.open`, with the `settings` that `init()` found.

    With `is_idle`, `create` finishes nothing that other writers left undone.
    """
    store, home = open_store(location), KeysDirectory(keys)
    if isinstance(store, SignerStore):
        from .through_signer import connect  # only a signer's client needs it

        given = settings or Settings()
        log = Tenbri(*connect(store, home, key, given, read_only=read_only, timeout=timeout))
    else:
        handle = Handle(
            store,
            home,
            key,
            may_be_down=bool(settings and settings.fail_open),
            create=create,
            is_idle=is_idle,
            read_only=read_only,
            timeout=timeout,
            witnesses=parse_witnesses(witnesses, need_urls=True),
        )
        log = Tenbri(handle, LocalRecorder(handle), settings or Settings())
    if create and not is_idle:
        log._outbox.catch_up()  # an earlier process may have left a count of unrecorded calls
    return log


def plan_pruning(
    log: Tenbri,
    before: object,
    by: str | None,
    archive: _Path | None,
    progress: Progress | None = None,
) -> PruningPlan:
    """Work out what `prune()` would delete, and delete nothing. The caller closes the plan."""
    from tenbri._admin.prune.steps import PruningPlan  # few programs need it

    return PruningPlan(log._drained(), before, by, archive, progress)
