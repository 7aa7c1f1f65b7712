"""Writing the entry of a key operation or a pruning, and making it hard to take back."""

import getpass

from tenbri._format.values import Json, parse_principal
from tenbri._handle import Handle
from tenbri._log.write.drafts import new_write
from tenbri._proofs.checkpoints import seal
from tenbri.errors import InvalidRequestError

MAX_TEXT = 1024


def check_writable(handle: Handle) -> None:
    """Raise unless an entry can be signed now. It comes before a step that cannot be undone."""
    handle.need_writer().renew().result(handle.timeout + 1)


def record(handle: Handle, draft: Json) -> Json:
    """Return the stored entry once HEAD and a checkpoint cover it."""
    write = new_write(draft, handle.timeout)
    handle.need_writer().submit(write)
    entry = write.pending.result(handle.timeout + 1)
    seal(handle)
    return entry


def new_note(action: str, target: str, subject: str | None, by: str | None) -> Json:
    note: Json = {"kind": "note", "action": {"type": action, "target": target}}
    if subject is not None:
        note["subject"] = subject
    if by is not None:
        note["principal"] = parse_principal(by)
        if not is_one_line(note["principal"]["id"]):
            raise InvalidRequestError(f"by: expected one line of up to {MAX_TEXT} characters")
    return note


def is_one_line(text: str) -> bool:
    return len(text) <= MAX_TEXT and text.isprintable()


def logged_in() -> str:
    try:
        return f"person:{getpass.getuser()}"
    except KeyError, OSError:
        raise InvalidRequestError("say who asks with `by`, such as person:alice") from None
