"""Turning drafts into signed lines that the verifier's own rules have accepted."""

import hmac
import os
import re
import time

import msgspec

from tenbri._format.canonical import encode_line
from tenbri._format.chain import Chain
from tenbri._format.entry import Entry, leaf_hash, parse_entry, sign_entry
from tenbri._format.keyring import Keyring
from tenbri._format.signing import Signer
from tenbri._format.stamps import intents_named, token_of
from tenbri._format.values import Json, format_hash, format_time, is_id
from tenbri._keys.data import read_only
from tenbri._keys.signers import Signers
from tenbri._log.read.signatures import Record, first_forged
from tenbri.errors import (
    IdempotencyConflictError,
    InvalidEntryError,
    StoreUnavailableError,
    TenbriError,
)

from .drafts import FILLED_BY_WRITER, Write, new_id
from .ledger import Ledger, OpenIntent

SESSION_MILLIS = 24 * 3600 * 1000
_CLOCK_SLACK_MILLIS = 3600 * 1000
_HASH = re.compile(r"sha256:[0-9a-f]{64}")


def now_millis() -> int:
    return time.time_ns() // 1_000_000


def compose(chain: Chain, stream: str, draft: Json, signer: Signer, ts: str) -> Record:
    """Sign `draft` as the next entry of `chain` and advance it, or raise `InvalidEntryError`."""
    body = {"v": 1, "stream": stream, "seq": chain.seq + 1, "ts": ts, "signer": signer.id, **draft}
    if chain.hash is not None:
        body["prev"] = chain.hash
    line = sign_entry(body, signer)
    entry = parse_entry(line)
    record = Record(entry, line, leaf_hash(line), chain.admit(entry).public, 0, 0)
    if entry.attestations and first_forged([record]):
        raise InvalidEntryError("an attestation does not verify", reason="bad_signature")
    chain.record(entry, format_hash(record.digest))
    return record


def key_draft(op: str, signer: Signer, **members: str) -> Json:
    event = {"op": op, "id": signer.id, "pub": signer.pub, **members}
    return {"kind": "key", "key": event}


def new_session(now: int) -> tuple[Signer, str]:
    """Return a new session key and its `not_after`."""
    return Signer(os.urandom(32), day=format_time(now)[:10]), format_time(now + SESSION_MILLIS)


def held_session(
    signers: Signers, keys: Keyring, earliest: str = "", latest: str = "A"
) -> Signer | None:
    """Return the newest session key that is here, and expires between these times.

    HEAD and checkpoints have no time, so any session key that is not revoked may sign them.
    """
    for key in reversed(keys.keys.values()):
        usable = key.not_after and earliest <= key.not_after <= latest
        if usable and key.revoked_from is None:
            if (signer := signers.find(key)) is not None:
                return signer
            if (root := signers.find(keys.keys[keys.current])) is not None:
                signer = _derived_session(root, key.not_after or "", id=key.id)
                if signer.pub == key.pub:
                    signers.hold(signer)
                    return signer
    return None


def _derived_session(root: Signer, not_after: str, **naming: str) -> Signer:
    """Return a session key that any holder of `root` can make again from its certificate.

    A read-only keys directory cannot save a key. Each start would otherwise certify one more.
    """
    seed = hmac.digest(root.seed, b"tenbri/session/v1\0" + not_after.encode(), "sha256")
    return Signer(seed, **naming)


def to_look_up(ledger: Ledger, write: Write) -> list[str]:
    """Return the ids and approval hashes that must be searched for before `write` is composed."""
    draft, names = write.draft, []
    if write.own_id and _is_beyond(ledger, write.pending.id):
        names.append(write.pending.id)
    elif write.own_id and ledger.lines.get(write.pending.id):
        return []  # it is stored already
    if _inherits(draft) and draft["intent"] in ledger.reader.reconciled:
        names += [draft["intent"]] * _is_beyond(ledger, draft["intent"])
    if token_of(draft.get("ext")) is not None:
        closed = (name for name in intents_named(draft) if name not in ledger.intents)
        names += [name for name in closed if _is_beyond(ledger, name)]
    if (cited := _cited(draft)) and ledger.forgotten and not ledger.approvals.get(cited):
        names.append(cited)
    if found := write.found:
        # "Not found" holds only if the ledger remembers all that was added since the search.
        known = {name for name, (line, seq) in found.items() if line or seq >= ledger.forgotten}
        return [name for name in names if name not in known]
    return names


def stored_line(ledger: Ledger, write: Write) -> bytes | None:
    """Return the entry that is known to have the id of `write` already."""
    return _line(ledger, write, write.pending.id)


class Composer:
    def __init__(self, signers: Signers) -> None:
        self._signers = signers
        self._session: tuple[Keyring, Signer, int] | None = None
        """A session key that was good for these keys at this time."""
        self._uncertified: tuple[Signer, str] | None = None

    def compose(
        self, ledger: Ledger, writes: list[Write], *, renew: bool = False
    ) -> tuple[list[Record], list[bytes | TenbriError]]:
        """Return the records to store, and for each write its line or why it is refused.

        The answers stop short at the first write that needs a search of older entries.
        With `renew`, a session key is certified if none is usable, even if no write needs one.
        """
        chain = ledger.reader.chain.fork(_Approvals(ledger, writes))
        now = now_millis()
        ts = format_time(now)
        records: list[Record] = []
        composed: dict[str, bytes] = {}
        answers: list[bytes | TenbriError] = []
        for write in writes:
            if to_look_up(ledger, write):
                break
            try:
                line = None
                if write.own_id:
                    line = composed.get(write.pending.id) or stored_line(ledger, write)
                write.pending.replayed = line is not None
                if line is None:
                    _check_own(write, ledger, composed)
                    draft = self._complete(write, ledger, chain, composed)
                    is_key = draft.get("kind") == "key"
                    signer = self._root(chain) if is_key else self._renewed(chain, now, ts, records)
                    records.append(compose(chain, ledger.reader.keys.stream, draft, signer, ts))
                    line = composed[write.pending.id] = records[-1].line
                    renew |= is_key  # it may have revoked the key that is to sign HEAD
                else:
                    _check_same(write.draft, line)
                answers.append(line)
            except TenbriError as error:
                answers.append(error)
        if renew:
            self._renewed(chain, now, ts, records)
        return records, answers

    def _complete(
        self, write: Write, ledger: Ledger, chain: Chain, composed: dict[str, bytes]
    ) -> Json:
        """Fill in what only the stream's present state can tell."""
        draft = write.draft
        if draft.get("kind") == "key" and draft["key"].get("from", 1) is None:
            return {**draft, "key": {**draft["key"], "from": chain.seq + 1}}
        if not _inherits(draft):
            return draft
        intent = draft["intent"]
        known: OpenIntent | Entry | None = ledger.intents.get(intent)
        # It may be in this very commit, or have been reconciled, which an outcome may follow.
        if known is None and (intent in chain.open or intent in chain.reconciled):
            line = composed.get(intent) or _line(ledger, write, intent)
            known = parse_entry(line) if line else None
        if known is None:
            raise InvalidEntryError(f"no open intent {intent}", reason="bad_intent")
        inherited = {"principal": known.principal, "action": known.action, "subject": known.subject}
        return {name: msgspec.to_builtins(it) for name, it in inherited.items() if it} | draft

    def _root(self, chain: Chain) -> Signer:
        assert chain.keys is not None
        signer = self._signers.find(chain.keys.keys[chain.keys.current])
        if signer is None:
            raise read_only(chain.keys.stream, self._signers.folder)
        return signer

    def _renewed(self, chain: Chain, now: int, ts: str, records: list[Record]) -> Signer:
        """Return a session key that is good at `ts`, certifying a new one if need be."""
        keys = chain.keys
        assert keys is not None
        if self._session is not None and self._session[0] is keys:
            _, signer, found_at = self._session
            if now >= found_at and ts <= (keys.keys[signer.id].not_after or ""):
                return signer
        # A key certified while the clock ran fast would stay good for too long.
        latest = format_time(now + SESSION_MILLIS + _CLOCK_SLACK_MILLIS)
        found = held_session(self._signers, keys, ts, latest)
        if found is not None:
            self._session = keys, found, now
            return found
        root = self._root(chain)
        spare = self._uncertified  # left by a commit that failed
        if spare is None or spare[0].id in keys.keys or not ts <= spare[1] <= latest:
            spare = new_session(now)
            try:
                self._signers.save(*spare)
            except StoreUnavailableError:  # a read-only copy of the keys
                spare = _derived_session(root, spare[1], day=ts[:10]), spare[1]
            self._uncertified = spare
            self._signers.hold(spare[0])
        draft = key_draft("certify", spare[0], role="session", not_after=spare[1])
        records.append(compose(chain, keys.stream, {**draft, "id": new_id()}, root, ts))
        return spare[0]


class _Approvals:
    """The approvals that a draft may name: the recent ones, and those that a search has found."""

    def __init__(self, ledger: Ledger, writes: list[Write]) -> None:
        self._ledger, self._writes = ledger, writes
        self._found: set[str] | None = None

    def __contains__(self, entry_hash: object) -> bool:
        if self._ledger.approvals.get(str(entry_hash)):
            return True
        if self._found is None:
            answers = (item for write in self._writes for item in (write.found or {}).items())
            self._found = {name for name, (line, _) in answers if line}
        return entry_hash in self._found


def _check_own(write: Write, ledger: Ledger, composed: dict[str, bytes]) -> None:
    """A draft with a token's stamp ends or approves only an intent that has the same stamp."""
    if (token := token_of(write.draft.get("ext"))) is None:
        return
    for intent in intents_named(write.draft):
        if (known := ledger.intents.get(intent)) is not None:
            owner = known.token
        elif line := composed.get(intent) or _line(ledger, write, intent):
            owner = token_of(parse_entry(line).ext)
        else:
            raise InvalidEntryError(f"no open intent {intent[:26]}", reason="bad_intent")
        if owner != token:
            message = f"the token {token} did not write the intent {intent}"
            raise InvalidEntryError(message, reason="forbidden")


def _is_beyond(ledger: Ledger, entry_id: str) -> bool:
    """Say whether an entry with this id could be among those that the ledger has forgotten."""
    return entry_id <= ledger.horizon and not ledger.lines.get(entry_id) and is_id(entry_id)


def _line(ledger: Ledger, write: Write, entry_id: str) -> bytes | None:
    return ledger.lines.get(entry_id) or (write.found or {}).get(entry_id, (None,))[0]


def _cited(draft: Json) -> str | None:
    approval = draft.get("approval")
    cited = approval.get("entry") if isinstance(approval, dict) else None
    return cited if isinstance(cited, str) and _HASH.fullmatch(cited) else None


def _inherits(draft: Json) -> bool:
    return "intent" in draft and not ("action" in draft and "principal" in draft)


def _check_same(draft: Json, line: bytes) -> None:
    stored = msgspec.json.decode(line)
    filled = FILLED_BY_WRITER | {"ts"}
    if "intent" in draft:
        filled |= {"principal", "action", "subject"}
    # A body is sealed under a fresh nonce each time, so its address says nothing.
    wanted = msgspec.json.decode(encode_line(draft)) | {"body": "body" in draft}
    stored["body"] = "body" in stored
    if wanted != {name: stored[name] for name in stored if name in wanted or name not in filled}:
        raise IdempotencyConflictError(f"id {draft['id']} was used for a different entry")
