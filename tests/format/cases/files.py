"""Batches, HEAD and the stored checkpoint."""

from base64 import b64encode

from ...support.forge import dumps
from .case import NO_HASH, NO_SIGNATURE, OTHER_STREAM

FOREIGN_LINE = f"— witness.example {b64encode(bytes(68)).decode()}\n"


def last_batch(change=bytes, **head):
    """Entries 3 and 4 in one batch."""

    def build(f):
        f.add(), f.add()
        f.batch(3, change(f.lines[2] + b"\n" + f.lines[3] + b"\n")), f.batch(4, None)
        f.head |= {"batch": 3, **head}

    return build


def past_head(change=bytes):
    """HEAD names entry 2, and a batch holds entries 3 and 4."""
    return lambda f: (last_batch(change, seq=2, batch=2)(f), f.head.update(hash=f.hash(2)))


def head(**members):
    return lambda f: f.head.update(members)


def head_bytes(change):
    return lambda f: f.files.update(HEAD=change(dumps(f.signed_head())))


def file(name, content):
    return lambda f: f.files.update({name: content})


def checkpoint(**options):
    return lambda f: f.checkpoint(**options)


def note_text(old, new):
    return checkpoint(change=lambda note: note.replace(old, new, 1))


def appended(text):
    return checkpoint(change=lambda note: note + text)


def cut_back(f):
    f.add(), f.add(), f.checkpoint()
    del f.lines[2:]


def rewritten(f):
    f.add(), f.checkpoint(), f.lines.pop(), f.add(subject="other"), f.add()


def signed_twice(first, second):
    def build(f):
        extra = f.note(**second).split("\n\n")[1]
        f.checkpoint(change=lambda note: note + extra, **first)

    return build


def spare_bits_set(note):
    stream, size, root, rest = note.split("\n", 3)
    return "\n".join([stream, size, root[:42] + chr(ord(root[42]) + 1) + "=", rest])


TABLE = {
    2: {
        "scratch files": lambda f: f.files.update({".x": b"x", "batches/.y": b"y"}),
        "a stray file among the batches": file("batches/readme", b"x"),
        "a stray file among the checkpoints": file("checkpoints/readme", b"x"),
        "a checkpoint named 0": file("checkpoints/000000000000.note", b"x"),
        "a batch past a gap": lambda f: f.batch(9, b"x\n"),
        "an empty batch past HEAD": lambda f: f.batch(3, b""),
        "HEAD signed by the stream key": head(signer="root"),
        "a counter of 0": head(counter=0),
        "a checkpoint": checkpoint(),
        "a checkpoint with 63 foreign signatures": appended(FOREIGN_LINE * 63),
        "a checkpoint also signed by an unknown key": signed_twice({"signer": "x"}, {}),
        "a checkpoint also signed by the stream key": signed_twice({"signer": "root"}, {}),
    },
    3: {
        "a missing body": lambda f: f.add(body="blob:ct-sha256:" + "0" * 64),
        "HEAD signed by an expired key": lambda f: (
            f.certify("s2", not_after="2001-01-01T00:00:00.000Z"),
            f.head.update(signer="s2"),
        ),
        "HEAD signed by the new stream key": lambda f: (f.rotate("r2"), f.head.update(signer="r2")),
        "HEAD's key revoked past HEAD": lambda f: (
            f.head.update(seq=2, batch=2, hash=f.hash()),
            f.revoke("s1", 1),
        ),
        "a checkpoint behind the end": lambda f: (f.checkpoint(), f.add()),
        "a bad checkpoint that is not the newest": lambda f: (
            f.checkpoint(signed_by="x"),
            f.add(),
            f.checkpoint(),
        ),
        "a checkpoint from before its key's revocation": lambda f: (
            f.checkpoint(),
            f.revoke("s1", 3),
            f.head.update(signer="root"),
        ),
        "a torn line past HEAD": past_head(lambda batch: batch[:-9]),
    },
    4: {
        "two entries in a batch": last_batch(),
        "a batch past HEAD": past_head(),
        "a revoked key's line in a checkpoint is ignored": lambda f: (
            f.certify("s2"),
            f.revoke("s1", 3),
            f.head.update(signer="s2"),
            signed_twice({"signed_by": "x"}, {"signer": "s2"})(f),
        ),
    },
    (4, "bad_signature"): {
        "an altered entry past HEAD": past_head(
            lambda batch: batch[:-20] + batch[-20:].replace(b"409", b"408")
        ),
    },
    (3, "bad_batch"): {
        "no last line feed": last_batch(lambda batch: batch[:-1]),
        "an empty batch": last_batch(lambda batch: b""),
        "a blank first line": last_batch(lambda batch: b"\n" + batch),
        "a blank line between": last_batch(lambda batch: batch.replace(b"\n", b"\n\n", 1)),
        "a blank last line": last_batch(lambda batch: batch + b"\n"),
        "CRLF": last_batch(lambda batch: batch.replace(b"\n", b"\r\n")),
        "a CR inside a line": last_batch(lambda batch: batch[:-2] + b"\r}\n"),
        "a batch comes before its entries": last_batch(lambda batch: b"x\n" + batch[:-1]),
    },
    (1, "missing_batch"): {
        "no first batch": lambda f: f.batch(1, None),
        "only HEAD": lambda f: (f.batch(1, None), f.batch(2, None)),
    },
    (2, "missing_batch"): {
        "no last batch": lambda f: f.batch(2, None),
        "a gap": lambda f: (f.add(), f.batch(2, None)),
        "a batch name without its zeros": lambda f: (
            f.batch(2, None),
            file("batches/2.jsonl", f.lines[1] + b"\n")(f),
        ),
    },
    (3, "missing_batch"): {
        "HEAD beyond the end": head(seq=9, batch=9),
        "a forged HEAD beyond the end": head(seq=9, batch=9, sig=NO_SIGNATURE),
    },
    (4, "missing_batch"): {
        "a batch cut at a line": last_batch(lambda batch: batch[: batch.index(b"\n") + 1])
    },
    (2, "bad_head"): {
        "no HEAD": file("HEAD", None),
        "an empty HEAD": file("HEAD", b""),
        "HEAD is not JSON": file("HEAD", b"{"),
        "HEAD ends in a line feed": head_bytes(lambda data: data + b"\n"),
        "HEAD with a space": head_bytes(lambda data: data.replace(b",", b", ")),
        "HEAD with an unknown member": head(x=1),
        "HEAD of version 2": head(v=2),
        "HEAD with a negative counter": head(counter=-1),
        "HEAD at entry 0": head(seq=0, batch=0),
        "HEAD's batch after its entry": head(batch=3),
        "HEAD with another hash": head(hash=NO_HASH),
        "HEAD with another batch": head(batch=1),
        "HEAD with a bad signature": head(sig=NO_SIGNATURE),
        "HEAD's counter changed": head_bytes(lambda data: data.replace(b'r":1', b'r":2')),
        "HEAD comes before the checkpoint": lambda f: (
            f.head.update(hash=NO_HASH),
            f.checkpoint(signer="x"),
        ),
    },
    (3, "bad_head"): {
        "HEAD inside a batch": lambda f: (last_batch(seq=3)(f), f.head.update(hash=f.hash(3))),
    },
    (2, "wrong_stream"): {"HEAD of another stream": head(stream=OTHER_STREAM)},
    (2, "unknown_signer"): {
        "HEAD signed by an unknown key": head(signer="x"),
        "HEAD with another hash and an unknown signer": head(signer="x", hash=NO_HASH),
        "a checkpoint by an unknown key": checkpoint(signer="x"),
        "a checkpoint signed under another name": note_text("— tnb1", "— other"),
        "the checkpoint's signer comes before its root": checkpoint(signer="x", tree=bytes(32)),
    },
    (3, "signer_not_allowed"): {
        "HEAD signed by the old stream key": lambda f: (
            f.rotate("r2"),
            f.head.update(signer="root"),
        ),
    },
    (3, "unknown_signer"): {
        "an entry comes before HEAD": lambda f: (f.add(signer="x"), f.head.update(hash=NO_HASH)),
    },
    (1, "wrong_stream"): {
        "a checkpoint of another stream": checkpoint(stream=OTHER_STREAM),
        "the checkpoint's stream comes before its size": checkpoint(stream=OTHER_STREAM, size=9),
    },
    (3, "truncated"): {
        "cut back behind a checkpoint": cut_back,
        "the checkpoint's size comes before its signer": checkpoint(size=9, signer="x"),
        "a checkpoint past HEAD": lambda f: (past_head()(f), f.checkpoint()),
    },
    (2, "signer_not_allowed"): {
        "a checkpoint by the stream key": checkpoint(signer="root"),
        "a checkpoint by a key certified later": lambda f: (
            f.checkpoint(signer="s2"),
            f.certify("s2"),
        ),
    },
    (3, "key_revoked"): {
        "HEAD signed by a revoked key": lambda f: f.revoke("s1", 3),
        "HEAD's signer comes before its signature": lambda f: (
            f.revoke("s1", 3),
            f.head.update(sig=NO_SIGNATURE),
        ),
        "a checkpoint by a revoked key": lambda f: (
            f.revoke("s1", 3),
            f.head.update(signer="root"),
            f.checkpoint(signed_by="x"),
        ),
    },
    (2, "bad_checkpoint"): {
        "a checkpoint with a bad signature": checkpoint(signed_by="x"),
        "a good signature, then a bad one": signed_twice({}, {"signed_by": "x"}),
        "a bad signature, then a good one": signed_twice({"signed_by": "x"}, {}),
        "the checkpoint's signature comes before its root": checkpoint(
            signed_by="x", tree=bytes(32)
        ),
        "an empty checkpoint": checkpoint(change=lambda note: ""),
        "a checkpoint in Latin-1": lambda f: file(
            "checkpoints/000000000002.note", f.note().encode("cp1252")
        )(f),
        "a checkpoint with no signature": checkpoint(change=lambda note: note.split("—")[0]),
        "a checkpoint with no last line feed": checkpoint(change=str.rstrip),
        "a checkpoint with no blank line": note_text("\n\n", "\n"),
        "a checkpoint with a fourth line": note_text("\n\n", "\nmore\n\n"),
        "a checkpoint with CRLF": note_text("\n", "\r\n"),
        "a checkpoint with a hyphen": note_text("—", "-"),
        "a size with a leading zero": note_text("\n2\n", "\n02\n"),
        "a size of 0": note_text("\n2\n", "\n0\n"),
        "a short root": checkpoint(tree=bytes(31)),
        "a root with spare bits set": checkpoint(change=spare_bits_set),
        "a signature without its padding": checkpoint(change=lambda note: note[:-2] + "\n"),
        "65 signatures": appended(FOREIGN_LINE * 64),
        "a control character in a foreign line": appended(FOREIGN_LINE.replace(".", "\x01")),
        "DEL in a foreign line": appended(FOREIGN_LINE.replace(".", "\x7f")),
        "a plus in a foreign name": appended(FOREIGN_LINE.replace(".", "+")),
        "a foreign line that is only a key id": appended("— witness AAAAAA==\n"),
        "a checkpoint with a blank last line": appended("\n"),
    },
    (3, "bad_checkpoint"): {
        "a checkpoint named for another size": lambda f: (
            f.add(),
            file("checkpoints/000000000003.note", f.note(2).encode())(f),
        ),
    },
    (2, "fork"): {"a checkpoint with another root": checkpoint(tree=bytes(32))},
    (3, "fork"): {"rewritten under a checkpoint": rewritten},
}
