"""The number that `export` prints, and that `--after` takes back.

A seq alone would be taken for a place in any stream: after `init --fresh`, or a restored backup,
it would skip calls. So a cursor is `1`, the seq in twelve digits, and six digits of that entry's
hash. It is still a 64-bit number that grows with the seq, so scripts can name and sort files by it.
"""

_CHECK = 10**6
_MARK = 10**18


def make_cursor(seq: int, entry_hash: bytes) -> int:
    return _MARK + seq * _CHECK + int.from_bytes(entry_hash, "big") % _CHECK


def is_cursor(after: int) -> bool:
    return after >= _MARK


def cursor_seq(after: int) -> int:
    """Return the seq of a cursor. A smaller number is a seq already."""
    return min((after - _MARK) // _CHECK, _MARK) if is_cursor(after) else after
