"""Verifying a receipt, with no stream and no network, and saying what it does and does not show."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from tenbri._format.checkpoint import Checkpoint as Note
from tenbri._format.checkpoint import parse_checkpoint
from tenbri._format.entry import entry_hash
from tenbri._format.receipt import check_receipt
from tenbri._format.values import Json, parse_pin
from tenbri._log.reader import broken
from tenbri._log.verifier import Broken
from tenbri._views.rows import Call, Match, claude_text, join_call
from tenbri.errors import InvalidEntryError, StreamBrokenError

from .checkpoints import Checkpoint, parse_held
from .timestamps import check_timestamp, parse_roots


class ReceiptReport(Struct, frozen=True):
    """Without `pinned_key`, `ok` means only consistent. If it is `broken`, the rest is empty."""

    pinned_key: str | None
    broken: Broken | None = None
    stream: str | None = None
    size: int = 0
    """How many entries its checkpoint covers."""
    entries: list[Json] = []
    """Every entry that it proves, the key entries included."""
    calls: list[Call] = []
    timestamps: list[str] = []
    """The times of the tokens that verified under the given roots."""
    proven: list[str] = []
    not_proven: list[str] = []

    @property
    def ok(self) -> bool:
        return self.broken is None


def verify_receipt(
    receipt: bytes | str,
    key: str | None = None,
    *,
    tsa_roots: bytes | str | None = None,
    checkpoint: Checkpoint | bytes | str | None = None,
) -> ReceiptReport:
    """Check `receipt` against the pin `key`, and its timestamps against the PEM `tsa_roots`.

    With `checkpoint`, the receipt must have been made under that very one. A receipt that fails
    is a report, not an exception.
    """
    pin = None if key is None else parse_pin(key)
    roots = None if tsa_roots is None else parse_roots(tsa_roots)
    data = receipt.encode(errors="surrogatepass") if isinstance(receipt, str) else receipt
    try:
        shown = check_receipt(data.removeprefix(b"\xef\xbb\xbf"), pin)
        note = shown.checkpoint
        calls, others = _sort(shown.entries, "verified" if pin else "unpinned")
        try:
            if checkpoint is not None:
                _check_same(note, parse_checkpoint(parse_held(checkpoint)))
            times = [check_timestamp(t, note.text, roots) for t in shown.tokens] if roots else []
        except InvalidEntryError as error:
            raise broken(note.size, error) from None
    except StreamBrokenError as error:
        return ReceiptReport(pin, Broken.of(error))
    is_held = checkpoint is not None
    proven = [*map(_tell_call, calls), *map(_tell_entry, others), *_proven(note, times, is_held)]
    gaps = _not_proven(calls, bool(pin), bool(shown.tokens), bool(times), is_held)
    return ReceiptReport(
        pin, None, note.stream, note.size, shown.entries, calls, times, proven, list(gaps)
    )


def _check_same(note: Note, held: Note) -> None:
    if (note.stream, note.size) != (held.stream, held.size):
        message = f"it was not made under the held checkpoint, of {held.size} entries"
        raise InvalidEntryError(message, reason="other_checkpoint")
    if note.root != held.root:
        message = "its checkpoint and the held one cover different entries"
        raise InvalidEntryError(message, reason="fork")


def _sort(entries: list[Json], verification: str) -> tuple[list[Call], list[Json]]:
    """Return the calls, and the entries that are part of none.

    Whoever made the receipt chose its entries, so they are joined only by what they signed.
    """
    stories: dict[str, list[Match]] = {}
    approvals: dict[str, Match] = {}
    loose: dict[int, Json] = {}
    for entry in entries:
        match = Match(verification, entry["seq"], entry_hash(entry), entry)
        if entry["kind"] == "approval":
            approvals[match.hash] = match
            story = stories.get(claude_text(entry.get("ext"), "intent") or "")
        elif entry["kind"] == "decision" and not entry.get("intent"):
            if entry["id"] in stories:
                raise _fault(entry, "duplicate_id", "its id was used before")
            story = stories[entry["id"]] = []
        elif story := stories.get(entry.get("intent") or ""):
            if story[-1].entry.get("phase") == "outcome":
                raise _fault(entry, "bad_intent", "its intent already has an outcome")
            cited = approvals.get((entry.get("approval") or {}).get("entry", ""))
            if cited is not None and loose.pop(cited.seq, None) is not None:
                story.append(cited)
        if story is None or (story and story[-1].entry.get("phase") == "outcome"):
            if entry["kind"] != "key":
                loose[match.seq] = entry
        else:
            story.append(match)
    return [*map(join_call, stories.values())], list(loose.values())


def _fault(entry: Json, code: str, message: str) -> StreamBrokenError:
    return StreamBrokenError(message, reason=code, seq=entry["seq"])


def _tell_call(call: Call) -> str:
    # Quoted, so that a target cannot pass for more of the sentence.
    text = f"Entry {call.seq}, dated {call.time}, records that {call.agent!r} called "
    text += repr(call.action) + (f" on {call.target!r}" if call.target else "")
    text += f" under rule {call.rule!r}" if call.rule else ""
    text += f", approved by {call.approver!r}" if call.approver else ""
    if call.status != "open":
        text += f"; entry {call.entries[-1]['seq']} records its end as {call.status}"
        text += f" ({call.reason!r})" if call.reason else ""
    return text + "."


def _tell_entry(entry: Json) -> str:
    kind, action = entry.get("phase") or entry["kind"], entry.get("action")
    text = f"Entry {entry['seq']}, dated {entry['ts']}, is of kind {kind}"
    text += f", with action {action['type']!r}" if action else ""
    text += f" on {action['target']!r}" if action and action.get("target") else ""
    return text + (f", for subject {entry['subject']!r}." if entry.get("subject") else ".")


def _proven(note: Note, times: list[str], is_held: bool) -> Iterator[str]:
    yield (
        f"Keys of stream {note.stream} signed each entry shown, and a checkpoint of its first "
        f"{note.size} entries that includes them."
    )
    if is_held:
        yield "That is the checkpoint that you hold."
    if times:
        yield f"They existed by {min(times)}, says a timestamp authority under your roots."


def _not_proven(
    calls: list[Call], is_pinned: bool, has_tokens: bool, is_timed: bool, is_held: bool
) -> Iterator[str]:
    if not is_pinned:
        yield "Whose stream this is: no pin was given, and anyone can make a stream."
    if not calls:
        yield "Any tool call: the receipt holds none."
    for call in calls:
        if call.entries[-1].get("phase") != "outcome":
            yield f"How call {call.seq} ended: its outcome, if there is one, is not in the receipt."
        if call.approver is None:
            yield f"That anyone approved call {call.seq}: no approval is in the receipt."
        if call.reason in ("superseded", "deferred"):
            yield f"That call {call.seq} never ran: it was {call.reason}, and may have gone on."
        if call.degraded:
            yield f"That call {call.seq} was recorded before it ran: it is marked degraded."
    if calls:
        yield "What the input and the output were: the entries hold only their keyed digests."
    if not is_timed:
        why = "its timestamp was not checked, as no TSA roots were given"
        why = why if has_tokens else "it has no timestamp"
        yield f"When it was written: the dates are the writer's own, and {why}."
    yield "That the keys are still good: a revocation left out, or made later, cannot be excluded."
    if not is_held:
        yield "That others are shown the same stream: only a checkpoint held elsewhere shows that."
    yield "That what was recorded is true, or that nothing else was done."
