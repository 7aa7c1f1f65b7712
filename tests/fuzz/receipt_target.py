"""What must hold for any receipt: no exception, and nothing proven that was not signed.

Random bytes would die in the JSON parser, so they steer changes to a good receipt instead.
"""

import json

import tenbri
from tenbri._views.text import json_line

from ..evidence.forged import approved_call, receipt
from ..support.forge import ABSENT, Forge, ulid

_FORGE = approved_call()
_FORGE.rotate("root2")
_FORGE.key("root2", op="revoke", id="root", **{"from": 7})
_FORGE.reconcile(_FORGE.intent(ext={"claude": {"session": "s"}}))
_GOOD = json.dumps(receipt(_FORGE), ensure_ascii=False).encode()
_SIGNED = [json.loads(line) for line in _FORGE.lines]

_VALUES = [
    *(None, True, 0, 1, -1, 3, 2**53 - 1, 2**53, 1.5, "", "\ud800", "\x1b", [], {}, [[]], ABSENT),
    *("intent", "outcome", "approval", "reconcile", "decision", "key", "ingest", "unknown"),
    *(ulid(3), ulid(4), "0000-01-01T00:00:00.000Z", "sha256:" + "0" * 64, {"claude": []}),
    {"claude": {"intent": ulid(3), "reason": 1, "duration_ms": "x"}},
    *(value for entry in _SIGNED for value in entry.values()),
]
_MEMBERS = sorted({name for entry in _SIGNED for name in entry} | {"subject", "degraded", "rule"})


def check(data):
    mode, data = data[:1] or b"\0", data[1:]
    text, signed = (_raw, _spliced, _restructured, _resigned)[mode[0] % 4](data)

    report = tenbri.verify_receipt(text, _FORGE.pin)

    json_line(report)
    assert all(entry in signed for entry in report.entries)
    assert report.ok == bool(report.proven)
    return report


def _raw(data):
    return data, _SIGNED


def _spliced(data):
    at, cut = int.from_bytes(data[:2], "big") % len(_GOOD), sum(data[2:3])
    return _GOOD[:at] + data[3:] + _GOOD[at + cut :], _SIGNED


def _restructured(data):
    """Walk to a member, and replace or remove it."""
    root, steps = json.loads(_GOOD), iter(data[:64])
    for depth, choice in zip(steps, steps, strict=False):
        parent, name, node = None, None, root
        for _ in range(depth % 5 + 1):
            if node and isinstance(node, (dict, list)):
                names = list(node) if isinstance(node, dict) else range(len(node))
                parent, name = node, names[next(steps, 0) % len(names)]
                node = parent[name]
        if parent is not None and (value := _VALUES[choice % len(_VALUES)]) is ABSENT:
            del parent[name]
        elif parent is not None:
            parent[name] = json.loads(json.dumps(value))
    return json.dumps(root), _SIGNED


def _resigned(data):
    """An operator has the keys, and can sign and checkpoint any entries at all."""
    forge, steps = Forge(), iter(data[:24])
    for base, member, choice in zip(steps, steps, steps, strict=False):
        entry = {**_SIGNED[base % len(_SIGNED)], "seq": len(forge.lines) + 1}
        name, value = _MEMBERS[member % len(_MEMBERS)], _VALUES[choice % len(_VALUES)]
        if value != "\ud800" and (name != "signer" or isinstance(value, str)):
            entry[name] = value
        del entry["sig"]
        forge.add(**entry)
    return json.dumps(receipt(forge)), [json.loads(line) for line in forge.lines]
