"""Every known way in which the Rust implementation answers otherwise. docs/format.md lists them."""

from ..support.peer import PeerError

RAISES = "raises"

# For each forged stream, the peer's verdict where it is not ours.
DIFFERENCES = {
    # It cannot open a stream without a well-formed HEAD, where we report bad_head.
    **dict.fromkeys(
        [
            "no HEAD",
            "an empty HEAD",
            "HEAD is not JSON",
            "HEAD ends in a line feed",
            "HEAD with a space",
            "HEAD with an unknown member",
            "HEAD of version 2",
            "HEAD with a negative counter",
            "HEAD at entry 0",
            "HEAD's batch after its entry",
        ],
        RAISES,
    ),
    # It stops at HEAD.
    "a batch past HEAD": 2,
    "a torn line past HEAD": 2,
    "an altered entry past HEAD": 2,
    "HEAD's key revoked past HEAD": 2,
    # It has no limit on an entry's size.
    "a line of 1 MiB and a byte": 3,
    # It accepts what the format forbids.
    "an array for an object": 3,
    "an object for a word": 3,
    "DEL in a foreign line": 2,
    # Both refuse, with different codes.
    "2^64": (3, "not_integer"),
    "1e999": (3, "parse"),
    "an attestation by a key that is no point": (3, "invalid_field"),
    "HEAD with another hash and an unknown signer": (2, "bad_head"),
    # To us no checkpoint has that name.
    "a checkpoint named 0": (1, "bad_checkpoint"),
}


def peer_verdict(peer, path, pin):
    try:
        report = peer.verify(path, pin)
    except PeerError:
        return RAISES
    return tuple(report["broken"]) if report["broken"] else report["entries"]
