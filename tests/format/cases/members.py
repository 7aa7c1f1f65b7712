"""Check 2: members, their spellings, and the rules of each kind."""

from ...support.forge import ABSENT, AGENT, ALICE, NOW, TOMORROW, pub, ulid
from .case import NO_HASH, NO_SIGNATURE, NOT_A_POINT, OTHER_STREAM, note

ACTION = {"type": "refund"}
RULE = {"ref": "policy", "version": "1", "result": "allow"}
INPUT = {"ref": "ticket", "version": "1", "digest": "hmac-sha256:" + "a" * 64}
LINK = {"stream": OTHER_STREAM, "seq": 9, "hash": NO_HASH}
TRACE = {"trace_id": "a" * 32, "span_id": "b" * 16}
EVENT = {"op": "certify", "id": "s2", "pub": pub("s2"), "role": "session", "not_after": TOMORROW}

DECISION = {"kind": "decision", "source": "sdk", "principal": AGENT, "action": ACTION}
KINDS = {
    "intent": {**DECISION, "phase": "intent"},
    "outcome": {**DECISION, "phase": "outcome", "intent": ulid(9), "status": "ok"},
    "approval": {"kind": "approval", "principal": ALICE, "action": ACTION},
    "key": {"kind": "key", "key": EVENT, "signer": "root"},
    "reconcile": {"kind": "reconcile", "intent": ulid(9), "status": "unknown"},
    "note": {"kind": "note"},
}
NEEDED = {
    "intent": "phase source principal action",
    "outcome": "source principal action status intent",
    "approval": "principal action",
    "key": "key",
    "reconcile": "intent status",
    "note": "v id stream seq ts kind signer prev",
}
BARRED = {
    "intent": "intent status key",
    "outcome": "key",
    "approval": "phase intent status key",
    "key": "phase intent status",
    "reconcile": "phase key",
    "note": "phase intent status key",
}
SAMPLES = {"phase": "intent", "intent": ulid(9), "status": "ok", "key": EVENT}
OPTIONAL = {
    "action": {"type": "refund", "target": "ch_1"},
    "attestations": [],
    "body": "blob:ct-sha256:" + "a" * 64,
    "degraded": True,
    "durability": "local",
    "ext": {},
    "hlc": {"wall": 0, "count": 0},
    "inputs": [INPUT],
    "links": [LINK, *({**LINK, "rel": rel} for rel in ("cause", "handoff", "approval"))],
    "principal": {"kind": "service", "id": "s"},
    "rule": RULE,
    "subject": "customer:1",
    "trace": TRACE,
}
MISSPELT = {
    "v": [2, 0, "1", True, None],
    "id": [ulid(3).lower(), ulid(3)[1:], "8" + ulid(3)[1:], ulid(3)[:-1] + "U", ulid(3) + "\n"],
    "stream": ["tnb1:" + "A" * 32, "tnb2:" + "a" * 32, "tnb1:" + "a" * 31],
    "seq": [0, -3, "3"],
    "ts": [
        *("2026-10-20T16:05:45Z", "2026-10-20T16:05:45.4090Z", "2026-10-20T16:05:45.409+00:00"),
        *(NOW.lower(), NOW.replace("T", " "), NOW.replace("16", "24"), NOW.replace("45", "60")),
        *(day + NOW[10:] for day in ("2026-02-29", "1900-02-29", "2026-04-31", "2026-00-01")),
        NOW.replace("4", "\u0664"),
    ],
    "kind": ["Note", "intent", ""],
    "signer": ["", "s 1", "é", "s" * 129],
    "sig": [None, NO_SIGNATURE[:-2], "ed25519:" + "A" * 128, "0" * 128],
    "prev": [None, "sha256:" + "A" * 64, "0" * 64, NO_HASH + "0"],
    "source": ["api"],
    "principal": ["agent:a", {"kind": "robot", "id": "a"}, {"kind": "agent"}, {**AGENT, "id": ""}],
    "action": [{}, {"type": ""}, {**ACTION, "target": ""}, {**ACTION, "target": 1}],
    "subject": ["", 1],
    "inputs": [INPUT, [None], [{**INPUT, "digest": NO_HASH}], [{**INPUT, "version": 1}]],
    "rule": [{"ref": "policy", "version": "1"}],
    "approval": [{"by": ALICE}, {"entry": NO_HASH}, {"by": ALICE, "entry": ulid(1)}],
    "durability": ["memory"],
    "degraded": [1, "true"],
    "trace": [{**TRACE, "trace_id": "A" * 32}, {**TRACE, "span_id": "b" * 15}, {}],
    "hlc": [{"wall": -1, "count": 0}, {"wall": 0, "count": -1}, {"wall": 0}],
    "links": [[{**LINK, "rel": "parent"}], [{**LINK, "seq": 0}], [{**LINK, "stream": "x"}]],
    "body": [NO_HASH],
    "attestations": [[{"key": pub("x")}]],
    "ext": [[], "x"],
}
NESTED = {
    **{name: {**OPTIONAL[name], "x": 1} for name in ("action", "hlc", "principal", "rule")},
    **{name: [{**OPTIONAL[name][0], "x": 1}] for name in ("inputs", "links")},
    "trace": {**TRACE, "x": 1},
    "approval": {"by": ALICE, "entry": NO_HASH, "x": 1},
    "attestations": [{"key": pub("x"), "sig": NO_SIGNATURE, "x": 1}],
}


def kind(name, **changes):
    return note(**{**KINDS[name], **changes})


def event(**changes):
    return lambda f: f.key(**{**EVENT, **changes})


def unsigned(f):
    f.add(sig=NO_SIGNATURE)
    f.lines[-1] = f.lines[-1].replace(b',"sig":"%b"' % NO_SIGNATURE.encode(), b"")


TABLE = {
    1: {
        "only entry 1, with a group": lambda f: (f.genesis(group="g"), f.head.update(signer="root"))
    },
    3: {
        "a bare note": note(),
        "an intent with every member": kind("intent", **OPTIONAL),
        "a note with every member": note(source="sdk", **OPTIONAL),
        "null for each optional member": note(
            **dict.fromkeys([*OPTIONAL, *SAMPLES, "approval", "group", "source"])
        ),
        "null in nested objects": note(
            action={**ACTION, "target": None}, links=[{**LINK, "rel": None}]
        ),
        "empty lists": note(inputs=[], links=[]),
        "degraded false": note(degraded=False),
        "durability replicated": kind("intent", durability="replicated"),
        "durability postgres": kind("intent", durability="postgres"),
        "an intent from a proxy": kind("intent", source="proxy"),
        "an ingested outcome": kind("outcome", source="ingest", intent=ABSENT),
        "a reserved action type": note(action={"type": "tenbri.erase", "target": "asked"}),
        "a leap day": note(ts="2024-02-29T23:59:59.999Z"),
        "a leap day in 2000": note(ts="2000-02-29T00:00:00.000Z"),
        "the year 0": note(ts="0000-01-01T00:00:00.000Z"),
        "the greatest id": note(id="7" + "Z" * 25),
        "a key id of 128 characters": event(id="Az09._:-" * 16),
        "a trace of zeros": note(trace={"trace_id": "0" * 32, "span_id": "0" * 16}),
    },
    (1, "invalid_field"): {
        "entry 1 with prev": lambda f: f.genesis(prev=NO_HASH),
        "a stream key that is no point": lambda f: f.genesis(
            key={"op": "certify", "id": "root", "pub": NOT_A_POINT, "role": "stream"}
        ),
        "an empty group": lambda f: f.genesis(group=""),
        "a stream key that expires": lambda f: f.genesis(
            key={**EVENT, "id": "root", "pub": pub("root"), "role": "stream"}
        ),
    },
    (3, "unknown_field"): {
        "an unknown member": note(color="red"),
        "an unknown member that is null": note(color=None),
        "a member in upper case": note(Subject="x"),
        "an unknown member comes before a bad one": note(action=7, zone=1),
    },
    (3, "invalid_field"): {
        **{
            f"{name} = {value!a}": note(**{name: value}, signed_by="s1")
            for name, values in MISSPELT.items()
            for value in values
        },
        **{f"an unknown member in {name}": note(**{name: NESTED[name]}) for name in NESTED},
        **{f"an empty rule {name}": note(rule={**RULE, name: ""}) for name in RULE},
        **{f"an empty input {name}": note(inputs=[{**INPUT, name: ""}]) for name in INPUT},
        **{
            f"{name} without {member}": kind(name, **{member: ABSENT})
            for name, members in NEEDED.items()
            for member in members.split()
        },
        **{
            f"{name} with {member}": kind(name, **{member: SAMPLES[member]})
            for name, members in BARRED.items()
            for member in members.split()
        },
        **{f"a key event without {name}": event(**{name: ABSENT}) for name in EVENT},
        "note without sig": unsigned,
        "an array for an object": note(principal=["agent", "a"]),
        "an object for a word": note(kind={"note": None}),
        "an unknown phase": kind("intent", phase="result"),
        "an unknown status": kind("outcome", status="failed"),
        "an intent id that is no ULID": kind("outcome", intent="3"),
        "an ingested intent": kind("intent", source="ingest"),
        "an ingested outcome with an intent": kind("outcome", source="ingest"),
        "a rule from a proxy": kind("intent", source="proxy", rule=RULE),
        "an ingested rule": kind("outcome", source="ingest", intent=ABSENT, rule=RULE),
        "a note from a proxy with a rule": note(source="proxy", rule=RULE),
        "a reconcile that is ok": kind("reconcile", status="ok"),
        "a group after entry 1": note(group="g"),
        "an unknown key event": event(op="retire"),
        "an unknown role": event(role="admin"),
        "an unknown member in a key event": event(x=1),
        "a key that is no point": event(pub=NOT_A_POINT),
        "a key in upper case": event(pub="ed25519:" + pub("s2")[8:].upper()),
        "a not_after that is no time": event(not_after="tomorrow"),
        "a rotation with a role": event(op="rotate", not_after=ABSENT),
        "a revocation from 0": lambda f: f.revoke("s1", 0),
        "a revocation without from": lambda f: f.revoke("s1", ABSENT),
        "members come before seq": note(seq=9, subject=""),
    },
}
