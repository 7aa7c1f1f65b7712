"""People named for a tool use id, by an application that asked them in its own way."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import NamedTuple

from tenbri._format.values import parse_principal
from tenbri.errors import InvalidRequestError

from .options import Principal

MAX_NAMED = 10_000


class Named(NamedTuple):
    """Who said yes, or who said no. A denial by itself does not show that a person gave it."""

    approver: Mapping[str, str] | None = None
    refuser: Mapping[str, str] | None = None


NOBODY = Named()

_named: OrderedDict[str, Named] = OrderedDict()


def name_approver(tool_use_id: str, approver: Principal) -> None:
    """Say who approved the call `tool_use_id`, when they did so outside `can_use_tool`.

    Call it in the process that runs the tool: before resuming a deferred call, or in the hook
    that allows it. It allows nothing by itself. The approval is written only if the call is
    then allowed, and the name is forgotten when the call ends.
    """
    _name(tool_use_id, Named(approver=parse_principal(approver)))


def name_refuser(tool_use_id: str, refuser: Principal) -> None:
    """Like `name_approver`, for a person who said no. It replaces an earlier name.

    It denies nothing by itself. The name is written if your hook or `can_use_tool` then denies
    the call.
    """
    _name(tool_use_id, Named(refuser=parse_principal(refuser)))


def take_named(tool_use_id: str) -> Named | None:
    """Return who was named, and forget them: another call may have the same id."""
    return _named.pop(tool_use_id, None)


def return_named(tool_use_id: str, named: Named) -> None:
    """Keep the name that a deferred call had taken, for the attempt that resumes it."""
    if named != NOBODY:
        _named.setdefault(tool_use_id, named)


def _name(tool_use_id: str, named: Named) -> None:
    if not isinstance(tool_use_id, str) or not tool_use_id:
        raise InvalidRequestError("tool_use_id: expected the id of a tool call")
    _named[tool_use_id] = named
    if len(_named) > MAX_NAMED:
        _named.popitem(last=False)
