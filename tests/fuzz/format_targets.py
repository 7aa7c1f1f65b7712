"""What must hold for any entry, HEAD or checkpoint: a code, or a value that is just those bytes.

The first byte chooses between the rest as it is, and the rest spliced into a good sample.
"""

import json
from base64 import b64encode

import msgspec
import rfc8785

from tenbri import InvalidEntryError
from tenbri._format.canonical import parse_line
from tenbri._format.chain import Chain
from tenbri._format.checkpoint import check_signer, parse_checkpoint
from tenbri._format.entry import Entry, is_signed, leaf_hash, parse_entry
from tenbri._format.head import check_head, parse_head
from tenbri._format.values import format_hash

from ..format.busy import busy
from ..support.forge import dumps

_FORGE = busy()
_HEAD = dumps(_FORGE.signed_head())
_NOTE = _FORGE.note(signer="s2").encode()


def _chain_after(lines):
    chain = Chain(_FORGE.pin)
    for line in lines:
        chain.admit(entry := parse_entry(line))
        chain.record(entry, format_hash(leaf_hash(line)))
    return chain


_CHAINS = [_chain_after(_FORGE.lines[:count]) for count in range(len(_FORGE.lines) + 1)]


def _shaped(data, good):
    if not data or data[0] % 4 == 0:
        return data[1:]
    at, cut = int.from_bytes(data[1:3], "big") % len(good), sum(data[3:4]) % 32
    return good[:at] + data[4:] + good[at + cut :]


def _coded(check):
    def code(data):
        """Return the code that refuses `data`, or None."""
        try:
            check(data)
        except InvalidEntryError as error:
            assert len(str(error).encode()) < 1000  # it prints, and does not echo a whole file
            return error.reason
        return None

    return code


@_coded
def entry(data):
    index = sum(data[:1]) // 4 % len(_FORGE.lines)
    line = _shaped(data, _FORGE.lines[index])
    parsed = parse_entry(line)

    # The parser's shortcut lets through nothing that the long way would refuse.
    try:
        assert msgspec.convert(parse_line(line), Entry) == parsed
    except InvalidEntryError as error:
        raise AssertionError(line) from error
    assert rfc8785.dumps(json.loads(line)) == line
    chain = _CHAINS[index].fork(_CHAINS[index].approvals)
    assert is_signed(parsed, line, chain.admit(parsed).public) == (line == _FORGE.lines[index])
    chain.record(parsed, format_hash(leaf_hash(line)))


@_coded
def head(data):
    text = _shaped(data, _HEAD)
    parsed = parse_head(text)

    assert rfc8785.dumps(msgspec.to_builtins(parsed)) == text
    check_head(parsed, _CHAINS[-1].keys)
    assert text == _HEAD


@_coded
def checkpoint(data):
    note = _shaped(data, _NOTE)
    parsed = parse_checkpoint(note)

    assert (
        parsed.text == f"{parsed.stream}\n{parsed.size}\n".encode() + b64encode(parsed.root) + b"\n"
    )
    assert note.startswith(parsed.text + b"\n")
    check_signer(parsed, _CHAINS[-1].keys)
    assert set(_NOTE.split(b"\n")) <= set(note.split(b"\n"))


TARGETS = {"entry": entry, "head": head, "checkpoint": checkpoint}
