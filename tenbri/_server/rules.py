"""What a token may write. That an intent is the token's own is the composer's to check."""

import re
from typing import Any

from tenbri._format.facts import namespace
from tenbri._format.stamps import is_among
from tenbri._format.values import Json, format_id, format_principal, is_id, parse_principal
from tenbri._format.wire import Rights
from tenbri.errors import InvalidEntryError, InvalidRequestError

from .limits import CLOCK_LEAD_SECONDS

# `body` could name another's blob, and a great `hlc` would stop every writer that has one.
_NOT_A_TOKENS = ("attestations", "body", "hlc")


def stamp(draft: Json, rights: Rights, durability: str, now: int) -> Json:
    """Return a parsed `draft` as the signer will store it, or raise if `rights` forbid it."""
    kind = draft.get("kind")
    if kind not in ("decision", "approval", "note"):
        if kind == "reconcile":
            raise forbidden("a token cannot write reconciles")
        raise InvalidEntryError("`kind` is decision, approval or note")
    for name in _NOT_A_TOKENS:
        if name in draft:
            raise forbidden(f"a token cannot set `{name}`")
    _check_id(draft.get("id"), now)
    ext = draft.get("ext", {})
    ours = ext.get("tenbri", {}) if isinstance(ext, dict) else None
    if not isinstance(ours, dict):
        raise InvalidEntryError("`ext` and `ext.tenbri` are objects")
    if ours.get("token", rights.name) != rights.name:
        raise forbidden("`ext.tenbri.token` is the signer's to fill in")
    if kind == "note":
        _check_note(draft.get("action"))

    if kind == "approval":
        check_among(draft.get("principal"), rights, "approver")
    elif "principal" in draft:
        check_among(draft["principal"], rights, "principal")
    if "approval" in draft:
        approval = draft["approval"]
        check_among(approval.get("by") if isinstance(approval, dict) else None, rights, "approver")
    for members in (ours, namespace(ext, "claude")):  # readers take the two as one
        if "refused_by" in members:
            check_among(members["refused_by"], rights, "approver")

    stamped = {**draft, "ext": {**ext, "tenbri": {**ours, "token": rights.name}}}
    stamped.pop("ts", None)
    if stamped.pop("durability", None) is not None or draft.get("phase") == "intent":
        stamped["durability"] = durability
    return stamped


def forbidden(message: str) -> InvalidEntryError:
    return InvalidEntryError(message, reason="forbidden")


def _check_id(entry_id: str | None, now: int) -> None:
    """An id from the future would make the writer search for every id that came after it."""
    if entry_id is None:
        return
    if not is_id(entry_id):
        raise InvalidEntryError("`id` is a ULID: 26 digits and capital letters")
    if entry_id[:10] > format_id(now + CLOCK_LEAD_SECONDS * 1000, b""):
        raise InvalidEntryError(
            f"the time in `id` is more than {CLOCK_LEAD_SECONDS} seconds ahead of the signer's: "
            "correct the clock of one of them",
            reason="clock_ahead",
        )


def _check_note(action: Any) -> None:
    if isinstance(action, dict) and str(action.get("type")).startswith("tenbri."):
        is_count = re.fullmatch(r"calls:[1-9][0-9]{0,14}", str(action.get("target")))
        if action["type"] != "tenbri.unrecorded" or not is_count:
            raise forbidden("of the notes that begin `tenbri.`, a token writes only its own count")


def check_among(who: object, rights: Rights, role: str) -> None:
    try:
        spelt = format_principal(parse_principal(who))
    except InvalidRequestError:
        raise InvalidEntryError(f"the {role} is not an agent, a person or a service") from None
    allowed = rights.approvers if role == "approver" else rights.principals
    if not is_among(spelt, allowed):
        has = f"its --{role} is {', '.join(allowed)}" if allowed else f"it has no --{role}"
        raise forbidden(f"the token {rights.name} cannot name {spelt[:200]} as {role}: {has}")
