"""The one request that a witness answers (C2SP `tlog-witness`, add-checkpoint)."""

import re
from base64 import b64encode
from collections.abc import Sequence

from msgspec import Struct

from tenbri import _http
from tenbri._format.checkpoint import parse_checkpoint
from tenbri._format.cosignature import (
    WitnessKey,
    find_cosignature,
    parse_quorum,
    parse_witness_key,
)
from tenbri.errors import (
    InvalidEntryError,
    InvalidRequestError,
    StoreUnavailableError,
    StreamBrokenError,
)

_SECONDS = 10
_WITH_URL = re.compile(r"([^+]*\+[^@]*)@(.*)", re.DOTALL)


class Witness(Struct, frozen=True):
    key: WitnessKey
    url: str | None = None
    """The submission prefix."""


def parse_witnesses(
    given: Sequence[str | Witness], *, need_urls: bool = False
) -> tuple[Witness, ...]:
    """Parse a list of `KEY` or `KEY@URL`."""
    if isinstance(given, str) or not all(isinstance(each, (str, Witness)) for each in given):
        raise InvalidRequestError("witnesses are a list of keys, each KEY or KEY@URL")
    witnesses = tuple(_parse(each) if isinstance(each, str) else each for each in given)
    parse_quorum([witness.key for witness in witnesses], None)
    for witness in witnesses:
        if need_urls and witness.url is None:
            raise InvalidRequestError(f"witness {witness.key.name} needs a URL: KEY@URL")
    return witnesses


def _parse(text: str) -> Witness:
    if (match := _WITH_URL.fullmatch(text)) is None:
        return Witness(parse_witness_key(text))
    return Witness(parse_witness_key(match[1]), _http.parse_url(match[2]))


def add_checkpoint(witness: Witness, note: bytes, old: int, proof: list[bytes]) -> bytes | int:
    """Return the witness's cosignature line, or else the size that it holds in place of `old`.

    Raise `StreamBrokenError` if it holds other entries.
    """
    assert witness.url is not None
    lines = [b"old %d" % old, *map(b64encode, proof), b"", note]
    url = witness.url.rstrip("/").removesuffix("/add-checkpoint") + "/add-checkpoint"
    try:
        status, answer = _http.post(url, b"\n".join(lines), "text/plain; charset=utf-8", _SECONDS)
    except StoreUnavailableError as error:
        raise unavailable(witness, str(error)) from None
    if status == 200:
        return _cosignature(witness, note, answer)
    held = int(answer) if re.fullmatch(rb"[0-9]{1,19}\n?", answer) else None
    if status == 409 and held is not None and held != old:
        return held
    if status == 422 or (status == 409 and held == old):
        raise saw_other_entries(witness, old)
    if status in (403, 404):
        why = "give its operator what `tenbri witness register` prints, and check the URL"
        raise unavailable(witness, f"it does not know this stream or its key ({status}): {why}")
    raise unavailable(witness, f"it answered with status {status}")


def saw_other_entries(witness: Witness, size: int) -> StreamBrokenError:
    message = f"the first {size} entries are not those that witness {witness.key.name} saw"
    return StreamBrokenError(message, reason="fork", seq=size)


def saw_more(witness: Witness, size: int, length: int) -> StreamBrokenError:
    message = f"it ends at entry {length}, but witness {witness.key.name} saw it reach {size}"
    return StreamBrokenError(message, reason="truncated", seq=length + 1)


def unavailable(witness: Witness, why: str) -> StoreUnavailableError:
    return StoreUnavailableError(f"witness {witness.key.name}: {why}", reason="witness_unavailable")


def _cosignature(witness: Witness, note: bytes, answer: bytes) -> bytes:
    try:
        found = find_cosignature(parse_checkpoint(note + answer), witness.key)
    except InvalidEntryError:
        found = None
    if found is None:
        raise unavailable(witness, "its answer has no valid cosignature by the given key")
    return found[1]
