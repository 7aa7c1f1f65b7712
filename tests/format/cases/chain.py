"""Checks 3 to 9, and the order among them."""

from ...support.forge import ABSENT, ALICE, NOW, TOMORROW, pub, sign, ulid
from .case import (
    ANY_MESSAGE_SIGNATURE,
    NO_HASH,
    NO_SIGNATURE,
    NOT_A_POINT,
    OTHER_STREAM,
    SMALL_ORDER_KEY,
    edit,
    note,
)

GROUP_ORDER = 2**252 + 27742317777372353535851937790883648493
ROOT = {"op": "certify", "id": "root", "pub": pub("root"), "role": "stream"}
LATE = TOMORROW.replace("409", "410")
UNAPPROVED = {"by": ALICE, "entry": NO_HASH}


def hlc(wall, count=0):
    return {"wall": wall, "count": count}


def non_canonical_s(f):
    signature = bytes.fromhex(sign("s1", "entry", f.body())[8:])
    s = int.from_bytes(signature[32:], "little") + GROUP_ORDER
    f.add(sig="ed25519:" + (signature[:32] + s.to_bytes(32, "little")).hex())


def altered(f):
    f.add(subject="alice")
    f.add()
    f.lines[2] = f.lines[2].replace(b"alice", b"carol")


def replaced(f):
    f.add()
    f.add()
    later = f.lines.pop()
    f.lines.pop()
    f.add(subject="other")
    f.lines.append(later)


def swapped(f):
    f.add()
    f.lines[1:] = reversed(f.lines[1:])


def pinned_elsewhere(**members):
    return lambda f: (f.genesis(**members), setattr(f, "pin", NO_HASH))


def closed_twice(first, second):
    return lambda f: (intent := f.intent(), first(f, intent), second(f, intent))


def outcome(f, intent):
    f.outcome(intent)


def reconcile(f, intent):
    f.reconcile(intent)


def second_attestation_forged(f):
    body = {k: v for k, v in f.body().items() if k not in ("seq", "prev", "signer")}
    good = {"key": pub("x"), "sig": sign("x", "attestation", body)}
    f.add(attestations=[good, {**good, "key": pub("y")}])


TABLE = {
    2: {"a new stream": lambda f: None},
    3: {
        "an entry at not_after": note(ts=TOMORROW),
        "time going backwards": note(ts="2001-01-01T00:00:00.000Z"),
        "an attestation": lambda f: f.attested(pub("x"), "x"),
        "an intent left open": lambda f: f.intent(),
        "a session key that is already expired": lambda f: f.certify(
            "s2", not_after="2025" + NOW[4:]
        ),
        "a session key for a year": lambda f: f.certify("s2", not_after="2027" + NOW[4:]),
        "a small-order key that signs nothing": lambda f: f.certify("s2", pub=SMALL_ORDER_KEY),
    },
    4: {
        **{
            f"an outcome that is {status}": lambda f, s=status: f.outcome(f.intent(), status=s)
            for status in ("ok", "error", "refused", "unknown")
        },
        "an outcome of another action": lambda f: f.outcome(f.intent(), action={"type": "x"}),
        "a reconcile": lambda f: f.reconcile(f.intent()),
        "an approved intent": lambda f: f.intent(approval=f.approval()),
        "an approval cited for someone else": lambda f: f.intent(
            approval={**f.approval(), "by": {"kind": "person", "id": "bob"}}
        ),
        "a session outlives a rotation": lambda f: (f.rotate("r2"), f.add()),
        "the new stream key certifies": lambda f: (f.rotate("r2"), f.certify("s2", signer="r2")),
        "the old stream key revoked": lambda f: (f.rotate("r2"), f.revoke("root", 4, "r2")),
        "an hlc that stands still": lambda f: (f.add(hlc=hlc(5, 1)), f.add(hlc=hlc(5, 1))),
        "a count that starts again": lambda f: (f.add(hlc=hlc(5, 9)), f.add(hlc=hlc(6))),
    },
    5: {
        "an outcome after a reconcile": closed_twice(reconcile, outcome),
        "one approval cited twice": lambda f: (
            a := f.approval(),
            f.add(approval=a),
            f.add(approval=a),
        ),
    },
    (1, "bad_seq"): {"no entry 1": lambda f: f.lines.pop(0)},
    (2, "bad_seq"): {"entries swapped": swapped},
    (3, "bad_seq"): {
        "a seq skipped": note(seq=4),
        "an entry repeated": lambda f: f.lines.append(f.lines[-1]),
        "a second entry 1": lambda f: f.lines.append(f.lines[0]),
        "seq comes before stream": note(seq=4, stream=OTHER_STREAM),
    },
    (1, "bad_genesis"): {
        "a note first": lambda f: f.genesis(kind="note", key=ABSENT),
        "a session key first": lambda f: f.genesis(
            key={**ROOT, "role": "session", "not_after": TOMORROW}
        ),
        "a rotation first": lambda f: f.genesis(
            key={"op": "rotate", "id": "root", "pub": pub("root")}
        ),
        "entry 1 names another signer": lambda f: f.genesis(signer="s1", signed_by="root"),
        "a stream id that is not the key's": lambda f: f.genesis(stream=OTHER_STREAM),
        "genesis comes before the pin": pinned_elsewhere(stream=OTHER_STREAM),
    },
    (1, "untrusted_root"): {
        "another pin": lambda f: setattr(f, "pin", NO_HASH),
        "a pin that differs past the stream id": lambda f: setattr(f, "pin", f.pin[:39] + "0" * 32),
        "the pin comes before the signature": pinned_elsewhere(signed_by="x"),
    },
    (3, "wrong_stream"): {
        "an entry of another stream": note(stream=OTHER_STREAM),
        "stream comes before prev": note(stream=OTHER_STREAM, prev=NO_HASH),
    },
    (3, "bad_prev"): {
        "another parent": note(prev=NO_HASH),
        "the grandparent": lambda f: f.add(prev=f.hash(1)),
        "prev comes before id": note(prev=NO_HASH, id=ulid(1)),
    },
    (4, "bad_prev"): {"an entry replaced by its signer": replaced},
    (3, "duplicate_id"): {
        "an id used before": note(id=ulid(1)),
        "id comes before signer": note(id=ulid(2), signer="x"),
    },
    (3, "unknown_signer"): {
        "a signer never certified": note(signer="x"),
        "a key that certifies itself": lambda f: f.certify("s2", signer="s2"),
        "a signer certified later": lambda f: (f.add(signer="s2"), f.certify("s2")),
    },
    (3, "signer_not_allowed"): {
        "the stream key signs a note": note(signer="root"),
        "a session key certifies": lambda f: f.certify("s2", signer="s1"),
        "role comes before the signature": note(signer="root", signed_by="x"),
    },
    (4, "signer_not_allowed"): {
        "the old stream key certifies": lambda f: (f.rotate("r2"), f.certify("s2")),
        "the old stream key signs a note": lambda f: (f.rotate("r2"), f.add(signer="root")),
        "role comes before revocation": lambda f: (f.revoke("s1", 3), f.certify("s2", signer="s1")),
    },
    (3, "key_expired"): {
        "a millisecond after not_after": note(ts=LATE),
        "expiry comes before the signature": note(ts=LATE, signed_by="x"),
    },
    (1, "bad_signature"): {"entry 1 signed by another key": lambda f: f.genesis(signed_by="x")},
    (3, "bad_signature"): {
        "signed by another key": note(signed_by="x"),
        "a signature of zeros": note(sig=NO_SIGNATURE),
        "a value changed": edit(b'"n":7', b'"n":8'),
        "a value changed, with an entry after it": altered,
        "signed for another purpose": lambda f: f.add(sig=sign("s1", "head", f.body())),
        "a non-canonical S": non_canonical_s,
        "a forged key entry": lambda f: (f.certify("s2", signed_by="x"), f.certify("s3")),
        "a forged entry, then another signer": lambda f: (f.add(signed_by="x"), f.certify("s2")),
        "a forged entry that its signer wrote on": lambda f: (f.add(signed_by="x"), f.add()),
        "a forged attestation": lambda f: f.attested(pub("x"), "y"),
        "a forged second attestation": second_attestation_forged,
        "a forged attestation that the signer wrote on": lambda f: (
            f.attested(pub("x"), "y"),
            f.add(),
        ),
        "an attestation by a small-order key": note(
            attestations=[{"key": SMALL_ORDER_KEY, "sig": ANY_MESSAGE_SIGNATURE}]
        ),
        "an attestation by a key that is no point": note(
            attestations=[{"key": NOT_A_POINT, "sig": NO_SIGNATURE}]
        ),
        "the signature comes before the point": lambda f: f.certify(
            "s2", pub=NOT_A_POINT, signed_by="x"
        ),
        "the signature comes before the intent": lambda f: f.outcome(ulid(9), signed_by="x"),
        "the signature comes before the key event": lambda f: f.certify("s1", signed_by="x"),
    },
    (4, "bad_signature"): {
        "signed by a small-order key": lambda f: (
            f.certify("s2", pub=SMALL_ORDER_KEY),
            f.add(signer="s2", sig=ANY_MESSAGE_SIGNATURE),
        ),
        "the signature comes before hlc": lambda f: (
            f.add(hlc=hlc(5)),
            f.add(hlc=hlc(4), signed_by="x"),
        ),
    },
    (4, "bad_hlc"): {
        "an earlier wall": lambda f: (f.add(hlc=hlc(5)), f.add(hlc=hlc(4, 9))),
        "a lower count": lambda f: (f.add(hlc=hlc(5, 1)), f.add(hlc=hlc(5))),
        "hlc comes before the intent": lambda f: (
            f.add(hlc=hlc(5)),
            f.outcome(ulid(9), hlc=hlc(4)),
        ),
    },
    (5, "bad_hlc"): {
        "backwards across an entry without one": lambda f: (
            f.add(hlc=hlc(5)),
            f.add(),
            f.add(hlc=hlc(4)),
        ),
    },
    (3, "bad_intent"): {
        "an outcome of nothing": lambda f: f.outcome(ulid(9)),
        "an outcome of a key entry": lambda f: f.outcome(ulid(2)),
        "an outcome of itself": lambda f: f.outcome(ulid(3)),
        "a reconcile of nothing": lambda f: f.reconcile(ulid(9)),
        "the intent comes before the approval": lambda f: f.outcome(ulid(9), approval=UNAPPROVED),
    },
    (5, "bad_intent"): {
        "two outcomes": closed_twice(outcome, outcome),
        "two reconciles": closed_twice(reconcile, reconcile),
        "a reconcile after an outcome": closed_twice(outcome, reconcile),
    },
    (6, "bad_intent"): {
        "two outcomes after a reconcile": lambda f: (
            closed_twice(reconcile, outcome)(f),
            f.outcome(ulid(3)),
        ),
    },
    (3, "bad_approval"): {
        "an approval that is not there": lambda f: f.intent(approval=UNAPPROVED),
        "an approval that is a key entry": lambda f: f.intent(
            approval={"by": ALICE, "entry": f.hash()}
        ),
        "a note with an approval that is not there": note(approval=UNAPPROVED),
        "the approval comes before the key event": note(
            kind="key", signer="root", key=ROOT, approval=UNAPPROVED
        ),
    },
    (3, "bad_key_event"): {
        "a key id used before": lambda f: f.certify("s1", pub=pub("s2")),
        "a public key used before": lambda f: f.certify("s2", pub=pub("s1")),
        "the stream key as a session key": lambda f: f.certify("s2", pub=pub("root")),
        "a used id comes before the point": lambda f: f.certify("s1", pub=NOT_A_POINT),
        "a second stream key": lambda f: f.certify("r2", role="stream", not_after=ABSENT),
        "a rotation to a used id": lambda f: f.key(op="rotate", id="s1", pub=pub("r2")),
        "a rotation to a used key": lambda f: f.key(op="rotate", id="r2", pub=pub("root")),
        "an unknown key revoked": lambda f: f.revoke("x", 3),
        "the current stream key revoked": lambda f: f.revoke("root", 9),
    },
    (4, "bad_key_event"): {
        "a revoked key certified again": lambda f: (
            f.revoke("s1", 9),
            f.certify("s2", pub=pub("s1")),
        ),
    },
}
