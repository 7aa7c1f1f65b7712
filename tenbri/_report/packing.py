"""The calls as the page's script reads them: blocks of JSON, compressed, in base64.

The list's rows are apart from the entries, so that the page can show rows before it has unpacked
any entry. Everything goes by column, because like values compress well as neighbours.
"""

import base64
import zlib
from collections.abc import Sequence
from operator import attrgetter

import msgspec

from tenbri._views.rows import COLUMNS, Call

from .concerns import Remark, approvers_of

BLOCK_CALLS = 1000

_IN_ROWS = (*COLUMNS, "context", "arguments")
_values = attrgetter(*_IN_ROWS)
_DIGEST_SHOWN = len("hmac-sha256:") + 12
_LEVEL = 4  # zlib's default of 6 takes longer, and saves one part in a hundred
# Neither is a valid value of any member of an entry.
_ABSENT, _IN_ROW = 0, ""


def pack_rows(
    calls: Sequence[Call], sources: Sequence[int], remarks: Sequence[Sequence[Remark]]
) -> str:
    """`sources` says which location each call was read from."""
    columns = dict(zip(_IN_ROWS, zip(*map(_values, calls), strict=True), strict=True))
    approvers = [call.approver and approvers_of(call) for call in calls]
    return pack({**columns, "source": sources, "remarks": remarks, "approvers": approvers})


def pack_entries(calls: Sequence[Call], *, full: bool) -> str:
    """With `full`, the script gets back each entry as it is stored."""
    entries = [entry for call in calls for entry in call.entries]
    owners = [call for call in calls for _ in call.entries]
    # Random bytes do not compress, and these would be most of the file.
    names = set().union(*entries).difference(() if full else ("sig", "prev"))
    members = {name: [entry.get(name, _ABSENT) for entry in entries] for name in sorted(names)}
    ids, times = [call.id for call in owners], [call.time for call in owners]
    for name, known in (("id", ids), ("intent", ids), ("ts", times)):
        if name in members:
            pairs = zip(members[name], known, strict=True)
            members[name] = [_IN_ROW if value == same else value for value, same in pairs]
    if not full and "inputs" in members:
        members["inputs"] = [
            inputs and [{**each, "digest": each["digest"][:_DIGEST_SHOWN] + "…"} for each in inputs]
            for inputs in members["inputs"]
        ]
    return pack({"lengths": [len(call.entries) for call in calls], "members": members})


def pack(value: object) -> str:
    return base64.b64encode(zlib.compress(msgspec.json.encode(value), _LEVEL)).decode()
