"""Revocations: from now on, ahead, and reaching back."""

from .case import NO_HASH


def by_s2(build):
    """Certify `s2` as entry 3 and have it sign HEAD, so that `s1` can be revoked."""
    return lambda f: (f.certify("s2"), f.head.update(signer="s2"), build(f))


def voided_then(more):
    """Entry 5 voids entry 4."""
    return by_s2(lambda f: (f.add(), f.revoke("s1", 4), more(f)))


TABLE = {
    3: {"a revocation that lies ahead": lambda f: f.revoke("s1", 99)},
    4: {"an unused key revoked from the start": by_s2(lambda f: f.revoke("s1", 1))},
    5: {
        "signed just before a revocation's reach": by_s2(lambda f: (f.add(), f.revoke("s1", 5))),
        "signed before a revocation begins": by_s2(lambda f: (f.revoke("s1", 6), f.add())),
        "revoked twice": by_s2(lambda f: (f.revoke("s1", 9), f.revoke("s1", 4))),
    },
    (1, "key_revoked"): {"entry 1 voided": lambda f: (f.rotate("r2"), f.revoke("root", 1, "r2"))},
    (2, "key_revoked"): {
        "the old stream key voided": lambda f: (f.rotate("r2"), f.revoke("root", 2, "r2")),
    },
    (4, "key_revoked"): {
        "signed after a revocation": lambda f: (f.revoke("s1", 4), f.add()),
        "revocation comes before expiry": lambda f: (
            f.revoke("s1", 4),
            f.add(ts="2030-01-01T00:00:00.000Z"),
        ),
        "a revocation that reaches back": by_s2(lambda f: (f.add(), f.add(), f.revoke("s1", 1))),
        "a second revocation reaches further": by_s2(
            lambda f: (f.add(), f.revoke("s1", 9), f.revoke("s1", 4))
        ),
        "a voided entry comes before the checkpoint": voided_then(
            lambda f: f.checkpoint(signer="x")
        ),
    },
    (5, "key_revoked"): {
        "a second revocation lifts nothing": lambda f: (
            f.revoke("s1", 3),
            f.revoke("s1", 9),
            f.add(),
        ),
    },
    (5, "bad_head"): {
        "HEAD comes before a voided entry": voided_then(lambda f: f.head.update(hash=NO_HASH)),
    },
    (6, "unknown_signer"): {
        "a later fault comes before a voided entry": voided_then(lambda f: f.add(signer="x")),
    },
    (5, "bad_signature"): {
        "a forged revocation voids nothing": by_s2(
            lambda f: (f.add(), f.key(op="revoke", id="s1", signed_by="x", **{"from": 4}))
        ),
    },
}
