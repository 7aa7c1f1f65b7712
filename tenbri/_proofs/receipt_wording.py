"""What a receipt that verifies does and does not show, in plain words."""

from collections.abc import Iterator

from msgspec import Struct

from tenbri._format.approvals import named_intent
from tenbri._format.checkpoint import Note
from tenbri._format.cosignature import Witnessed
from tenbri._format.values import Json
from tenbri._views.rows import Call


class Checked(Struct, frozen=True):
    """What the verifier brought to hold the receipt against."""

    is_pinned: bool
    is_held: bool
    tokens: int
    times: list[str]
    confirmed: list[str]
    witnessed: Witnessed | None


def proven(note: Note, calls: list[Call], others: list[Json], checked: Checked) -> Iterator[str]:
    yield from map(_tell_call, calls)
    yield from map(_tell_entry, others)
    for part in checked.confirmed:
        yield f"The {part} that you gave matches the call's digest."
    yield (
        f"Keys of stream {note.stream} signed each entry shown, and a checkpoint of its first "
        f"{note.size} entries that includes them."
    )
    if checked.is_held:
        yield "That is the checkpoint that you hold."
    for each in checked.witnessed.cosignatures if checked.witnessed else ():
        yield (
            f"Witness {each.witness} cosigned entries 1 to {each.size} at {each.time}, and "
            "cosigns no history of this stream that differs from them."
        )
    if checked.times:
        yield f"They existed by {min(checked.times)}, says a timestamp authority under your roots."


def not_proven(calls: list[Call], checked: Checked) -> Iterator[str]:
    if not checked.is_pinned:
        yield "Whose stream this is: no pin was given, and anyone can make a stream."
    if not calls:
        yield "Any tool call: the receipt holds none."
    for call in calls:
        if _last(call).get("phase") != "outcome":
            yield f"How call {call.seq} ended: its outcome, if there is one, is not in the receipt."
        if call.approver is None:
            yield f"That anyone approved call {call.seq}: {_why_unapproved(call)}."
        elif not all(named_intent(each.get("ext")) for each in _approvals(call)):
            yield (
                f"That no earlier call used the approval of call {call.seq}: "
                "the approval does not name its call."
            )
        if call.reason in ("superseded", "deferred"):
            yield f"That call {call.seq} never ran: it was {call.reason}, and may have gone on."
        if call.degraded:
            yield f"That call {call.seq} was recorded before it ran: it is marked degraded."
        if call.keys_in_reach and call.status != "refused":
            yield (
                f"That the agent left its record alone: call {call.seq} was a shell command "
                "outside a sandbox, with the signing keys within reach."
            )
    unknown = [part for part in ("input", "output") if part not in checked.confirmed]
    if calls and unknown:
        yield f"What the {' or '.join(unknown)} was: an entry holds only a keyed digest."
    if not checked.times and not checked.witnessed:
        why = "its timestamp was not checked, as no TSA roots were given"
        why = why if checked.tokens else "it has no timestamp"
        yield f"When it was written: the dates are the writer's own, and {why}."
    yield "That the keys are still good: a revocation left out, or made later, cannot be excluded."
    if not checked.is_held and not checked.witnessed:
        yield "That others are shown the same stream: only a checkpoint held elsewhere shows that."
    yield "That what was recorded is true, or that nothing else was done."


def _last(call: Call) -> Json:
    return max(call.entries, key=lambda entry: entry["seq"])


def _approvals(call: Call) -> list[Json]:
    return [entry for entry in call.entries if entry["kind"] == "approval"]


def _why_unapproved(call: Call) -> str:
    if _approvals(call) or any(entry.get("approval") for entry in call.entries):
        return "the receipt holds no approval that counts for this call"
    return "no approval is in the receipt"


def _tell_call(call: Call) -> str:
    # Quoted, so that a target cannot pass for more of the sentence.
    text = f"Entry {call.seq}, dated {call.time}, records that {call.agent!r} called "
    text += repr(call.action) + (f" on {call.target!r}" if call.target else "")
    text += f" under rule {call.rule!r}" if call.rule else ""
    text += f", approved by {call.approver!r}" if call.approver else ""
    if values := call.named_values():
        text += ", with " + ", ".join(f"{name!r} = {value!r}" for name, value in values.items())
    if call.status != "open":
        text += f"; entry {_last(call)['seq']} records its end as {call.status}"
        text += f" ({call.reason!r})" if call.reason else ""
        text += f", refused by {call.refused_by!r}" if call.refused_by else ""
    return text + "."


def _tell_entry(entry: Json) -> str:
    kind, action = entry.get("phase") or entry["kind"], entry.get("action")
    text = f"Entry {entry['seq']}, dated {entry['ts']}, is of kind {kind}"
    text += f", with action {action['type']!r}" if action else ""
    text += f" on {action['target']!r}" if action and action.get("target") else ""
    return text + (f", for subject {entry['subject']!r}." if entry.get("subject") else ".")
