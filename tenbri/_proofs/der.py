"""Putting a timestamp response's certificates in the order that a strict DER parser demands.

CMS allows any order, and DigiCert, for one, lists its chain from the leaf. The signature does not
cover the list (RFC 5652, section 5.4), so sorting it changes nothing that the response proves.
"""

from typing import NamedTuple

_CERTIFICATES = 0xA0
_SIGNED_DATA = (0, 1, 1, 0)  # TimeStampResp, timeStampToken, content, SignedData


class _Element(NamedTuple):
    start: int
    content: int
    end: int


def sort_certificates(response: bytes) -> bytes:
    """Return `response` with its certificates sorted, or as it is if none can be found."""
    try:
        element = _Element(0, 0, len(response))
        for index in _SIGNED_DATA:
            element = _children(response, element)[index]
        (found,) = (e for e in _children(response, element) if response[e.start] == _CERTIFICATES)
        certificates = sorted(response[e.start : e.end] for e in _children(response, found))
    except IndexError, ValueError:
        return response  # the parser says what is wrong
    return response[: found.content] + b"".join(certificates) + response[found.end :]


def _children(data: bytes, parent: _Element) -> list[_Element]:
    children, start = [], parent.content
    while start < parent.end:
        content, length = start + 2, data[start + 1]
        if length > 0x7F:  # the long form: the number of bytes that hold the length
            content += length - 0x80
            length = int.from_bytes(data[start + 2 : content], "big")
        if content + length > parent.end:
            raise ValueError("an element runs past its parent")
        children.append(_Element(start, content, content + length))
        start = content + length
    return children
