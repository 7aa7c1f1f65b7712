"""When an approval counts for a call.

The format asks only that `approval.entry` is the hash of some earlier approval, so a valid stream
may cite Alice's approval of one refund for another. Every reading applies this rule on top:

1. It comes before the call's outcome, and it names the call's intent, or the call cites it.
2. It is for the same action, target and input, and for no other subject. Whoever cites it names
   its principal in `by`.
3. It counts for one call: the one that it names, or else the first to cite it with no objection.

A *story* is the entries of one call, with its first entry first. An approval is part of the story
of the intent that it names, or of the first call that `may_claim` it. `judge` says if it counts.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .facts import own, text_or_none
from .values import Json

_INPUT_REFS = ("claude:tool_input", "tenbri:arguments")


class Judgement(NamedTuple):
    approvals: list[Json]
    """Those that count: one that the call cites before one that only names it, then the newest."""
    is_cited: bool
    objections: dict[int, str]
    """By the seq of an entry: why the approval that it cites does not count."""


def named_intent(ext: Json | None) -> str | None:
    """Return the id of the intent that an approval says it is for."""
    return text_or_none(own(ext).get("intent"))


def objection(approval: Json, first: Json, cited_by: Json | None = None) -> str | None:
    """Say why `approval` is not one of the call that begins with `first`.

    `cited_by` is the `by` of the entry that cites it, if one does.
    """
    given, wanted = approval["action"], first["action"]
    if given["type"] != wanted["type"]:
        return "is for another action"
    if given.get("target") != wanted.get("target"):
        return "is for another target"
    if "subject" in first and approval.get("subject") not in (None, first["subject"]):
        return "is for another subject"
    inputs = first.get("inputs") or ()
    for item in approval.get("inputs") or ():
        # An approval may also pin what only the approver saw, such as a ticket.
        if item not in inputs and (
            item["ref"] in _INPUT_REFS or any(item["ref"] == each["ref"] for each in inputs)
        ):
            return "is for another input"
    if cited_by not in (None, approval["principal"]):
        return "was given by someone else"
    if named_intent(approval.get("ext")) not in (None, first["id"]):
        return "is for another call"
    return None


def judge(story: Sequence[Json], approvals: Mapping[str, Json]) -> Judgement:
    """`approvals` are those of `story`, by hash."""
    first, objections = story[0], {}
    accepted: dict[str, bool] = {}
    for entry in reversed(story):
        if cited := entry.get("approval"):
            approval = approvals.get(cited["entry"])
            why = objection(approval, first, cited["by"]) if approval else "is not of this call"
            accepted[cited["entry"]] = accepted.get(cited["entry"], True) and why is None
            if why is not None:
                objections[entry["seq"]] = why
    counted = [approvals[digest] for digest, is_good in accepted.items() if is_good]
    is_cited = bool(counted)
    for digest, approval in reversed(list(approvals.items())):
        is_named = digest not in accepted and named_intent(approval.get("ext"))
        if is_named and objection(approval, first) is None:
            counted.append(approval)
    return Judgement(counted, is_cited, objections)


def may_claim(approval: Json, first: Json, citing: Json) -> bool:
    """Say whether an approval that names no intent, and is still unused, joins this call."""
    is_free = named_intent(approval.get("ext")) is None
    return is_free and objection(approval, first, citing["approval"]["by"]) is None
