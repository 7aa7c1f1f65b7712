"""The RFC 9162 tree over entry hashes."""

from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256

Subtree = Callable[[int, int], bytes]
"""Gives the root of the `index`th full subtree of `2**level` leaves, from `(level, index)`."""


def _node(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


class Frontier:
    """The roots of the full subtrees along the tree's right edge, largest first: O(log n)."""

    def __init__(self, size: int = 0, peaks: Iterable[bytes] = ()) -> None:
        self.size = size
        self.peaks = list(peaks)

    def extend(self, leaves: Iterable[bytes]) -> None:
        peaks, size = self.peaks, self.size
        for node in leaves:
            carry = size
            while carry & 1:
                node = sha256(b"\1" + peaks.pop() + node).digest()
                carry >>= 1
            peaks.append(node)
            size += 1
        self.size = size

    def root(self) -> bytes:
        return _fold(self.peaks)


def root_of(leaves: Iterable[bytes]) -> bytes:
    tree = Frontier()
    tree.extend(leaves)
    return tree.root()


def range_root(start: int, end: int, subtree: Subtree) -> bytes:
    """Return the root of leaves `start` to `end - 1`, a range that RFC 9162's splits produce."""
    peaks = []
    while start < end:
        level = (end - start).bit_length() - 1
        peaks.append(subtree(level, start >> level))
        start += 1 << level
    return _fold(peaks)


def inclusion_path(index: int, size: int, subtree: Subtree) -> list[bytes]:
    """Return the proof for leaf `index`, leaf side first (RFC 9162, 2.1.3.1)."""
    return [range_root(start, end, subtree) for start, end in _siblings(index, size)]


def consistency_path(old: int, size: int, subtree: Subtree) -> list[bytes]:
    """Return the proof that the first `size` leaves extend the first `old` (RFC 9162, 2.1.4.1)."""
    ranges = []
    start, end = 0, size
    while old < end:
        split = _split(start, end)
        if old <= split:
            ranges.append((split, end))
            end = split
        else:
            ranges.append((start, split))
            start = split
    if start:  # otherwise this is the old root, which the verifier has
        ranges.append((start, end))
    return [range_root(start, end, subtree) for start, end in reversed(ranges)]


def grown(tree: Frontier, leaves: Sequence[bytes]) -> Subtree:
    """Return the subtrees that a proof needs, of `tree` with `leaves` added to it."""

    def subtree(level: int, index: int) -> bytes:
        start, end = index << level, index + 1 << level
        if start >= tree.size:
            return root_of(leaves[start - tree.size : end - tree.size])
        if end <= tree.size:
            return tree.peaks[start.bit_count()]
        return _node(subtree(level - 1, 2 * index), subtree(level - 1, 2 * index + 1))

    return subtree


def is_included(leaf: bytes, index: int, size: int, path: Sequence[bytes], root: bytes) -> bool:
    siblings = _siblings(index, size)
    if index >= size or len(path) != len(siblings):
        return False
    for (start, _), sibling in zip(siblings, path, strict=True):
        leaf = _node(sibling, leaf) if start < index else _node(leaf, sibling)
    return leaf == root


def _siblings(index: int, size: int) -> list[tuple[int, int]]:
    ranges = []
    start, end = 0, size
    while end - start > 1:
        split = _split(start, end)
        if index < split:
            ranges.append((split, end))
            end = split
        else:
            ranges.append((start, split))
            start = split
    return ranges[::-1]


def _split(start: int, end: int) -> int:
    return start + (1 << (end - start - 1).bit_length() - 1)


def _fold(peaks: Sequence[bytes]) -> bytes:
    if not peaks:
        return sha256().digest()
    root = peaks[-1]
    for peak in reversed(peaks[:-1]):
        root = _node(peak, root)
    return root
