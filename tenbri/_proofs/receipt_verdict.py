"""Verifying a receipt, with no stream and no network."""

from collections.abc import Sequence

from msgspec import Struct

from tenbri._format.approvals import may_claim, named_intent
from tenbri._format.checkpoint import Note, parse_checkpoint
from tenbri._format.cosignature import Witnessed, WitnessKey, agreed, find_cosignature, parse_quorum
from tenbri._format.entry import entry_hash
from tenbri._format.receipt import check_receipt
from tenbri._format.values import Json, parse_pin
from tenbri._log.read.reader import broken
from tenbri._log.read.verifier import Broken
from tenbri._log.witness.client import parse_witnesses
from tenbri._views.rows import Call, Match, join_call
from tenbri.errors import InvalidEntryError, InvalidRequestError, StreamBrokenError

from .checkpoints import Checkpoint, parse_held
from .confirm import NOT_GIVEN, Claim, confirm_in_receipt, parse_claims
from .receipt_wording import Checked, not_proven, proven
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
    witnessed: Witnessed | None = None
    """Set if witnesses were given, and enough of them cosigned its checkpoint."""

    @property
    def ok(self) -> bool:
        return self.broken is None


def verify_receipt(
    receipt: bytes | str,
    key: str | None = None,
    *,
    tsa_roots: bytes | str | None = None,
    checkpoint: Checkpoint | bytes | str | None = None,
    witnesses: Sequence[str] = (),
    quorum: int | None = None,
    input: object = NOT_GIVEN,
    output: object = NOT_GIVEN,
    digest_keys: Sequence[bytes | str] = (),
) -> ReceiptReport:
    """Check `receipt` against the pin `key`, and its timestamps against the PEM `tsa_roots`.

    With `checkpoint`, the receipt must have been made under that very one. With `input` or
    `output`, and `digest_keys`, its call must pin that value. A receipt that fails is a
    report, not an exception. `quorum` of the keys in `witnesses` (all, unless given) must have
    cosigned its checkpoint.
    """
    pin = None if key is None else parse_pin(key)
    cosigners = _parse_cosigners(witnesses)
    quorum = parse_quorum(cosigners, quorum)
    roots = None if tsa_roots is None else parse_roots(tsa_roots)
    held = None if checkpoint is None else parse_checkpoint(parse_held(checkpoint))
    if not isinstance(receipt, (bytes, str)):
        raise InvalidRequestError("a receipt is bytes or text: the content of its file")
    data = receipt.encode(errors="surrogatepass") if isinstance(receipt, str) else receipt
    try:
        shown = check_receipt(data.removeprefix(b"\xef\xbb\xbf"), pin)
        note = shown.checkpoint
        calls, others = _sort(shown.entries, "verified" if pin else "unpinned")
        try:
            if held is not None:
                _check_same(note, held)
            times = [check_timestamp(t, note.text, roots) for t in shown.tokens] if roots else []
            found = filter(None, (find_cosignature(note, each) for each in cosigners))
            witnessed = agreed([said for said, _ in found], quorum) if quorum else None
        except InvalidEntryError as error:
            raise broken(note.size, error) from None
        parts = [_check_claim(calls, claim, digest_keys) for claim in parse_claims(input, output)]
    except StreamBrokenError as error:
        return ReceiptReport(pin, Broken.of(error))
    checked = Checked(bool(pin), checkpoint is not None, len(shown.tokens), times, parts, witnessed)
    words = list(proven(note, calls, others, checked)), list(not_proven(calls, checked))
    return ReceiptReport(
        pin, None, note.stream, note.size, shown.entries, calls, times, *words, witnessed
    )


def _parse_cosigners(given: Sequence[str]) -> list[WitnessKey]:
    witnesses = parse_witnesses(given)
    if any(witness.url for witness in witnesses):
        raise InvalidRequestError("a receipt is checked offline: give a witness's key with no URL")
    return [witness.key for witness in witnesses]


def _check_claim(calls: list[Call], claim: Claim, digest_keys: Sequence[bytes | str]) -> str:
    if not (answer := confirm_in_receipt(calls, claim, digest_keys)):
        message = f"the given {claim.part} does not match its digest, or the call used a newer key"
        raise StreamBrokenError(message, reason="not_confirmed", seq=answer.seq)
    return claim.part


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
            story = stories.get(named_intent(entry.get("ext")) or "")
        elif entry["kind"] == "decision" and not entry.get("intent"):
            if entry["id"] in stories:
                raise _fault(entry, "duplicate_id", "its id was used before")
            story = stories[entry["id"]] = []
        elif (story := stories.get(entry.get("intent") or "")) and _has_ended(story):
            raise _fault(entry, "bad_intent", "its intent already has an outcome")
        if story is None or _has_ended(story):
            if entry["kind"] != "key":
                loose[match.seq] = entry
            continue
        story.append(match)
        cited = approvals.get((entry.get("approval") or {}).get("entry", ""))
        if cited and cited.seq in loose and may_claim(cited.entry, story[0].entry, entry):
            del loose[cited.seq]
            story.insert(1, cited)
    return [*map(join_call, stories.values())], list(loose.values())


def _has_ended(story: list[Match]) -> bool:
    return any(match.entry.get("phase") == "outcome" for match in (*story[:1], *story[-1:]))


def _fault(entry: Json, code: str, message: str) -> StreamBrokenError:
    return StreamBrokenError(message, reason=code, seq=entry["seq"])
