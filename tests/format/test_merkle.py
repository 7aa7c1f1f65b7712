"""The tree, against RFC 9162's recursive definitions."""

import random
from functools import cache
from hashlib import sha256

import pytest

from tenbri._format import merkle

from ..support.forge import inclusion_path, leaf, root

LEAVES = [leaf(b"%d" % number) for number in range(1025)]
SIZES = [*range(1, 34), 255, 256, 257, 1025, *random.Random(9162).sample(range(34, 1025), 5)]


@cache
def subtree(level, index):
    return root(LEAVES[index << level : (index + 1) << level])


def some_leaves(size):
    return range(size) if size < 34 else [0, size - 1, *random.Random(size).sample(range(size), 6)]


def test_the_empty_tree_is_the_hash_of_nothing():
    assert merkle.root_of([]) == sha256(b"").digest()


def test_the_root_is_the_same_however_the_leaves_arrive():
    chance, tree = random.Random(1), merkle.Frontier()
    while tree.size < len(LEAVES):
        tree = merkle.Frontier(tree.size, tree.peaks)  # as a snapshot restores it
        tree.extend(LEAVES[tree.size : tree.size + chance.choice([1, 1, 2, 3, 8, 50])])

        assert tree.root() == root(LEAVES[: tree.size])
        assert len(tree.peaks) == tree.size.bit_count()


@pytest.mark.parametrize("size", SIZES)
def test_a_proof_is_the_standards_and_fails_if_any_part_changes(size):
    top, chance = root(LEAVES[:size]), random.Random(size)

    def flipped(node):
        return (int.from_bytes(node, "big") ^ 1 << chance.randrange(256)).to_bytes(32, "big")

    assert merkle.root_of(LEAVES[:size]) == merkle.range_root(0, size, subtree) == top
    for index in some_leaves(size):
        path = merkle.inclusion_path(index, size, subtree)
        good = {"leaf": LEAVES[index], "index": index, "size": size, "path": path, "root": top}
        assert path == inclusion_path(index, LEAVES[:size])
        assert merkle.is_included(**good)

        changes = [{"leaf": flipped(LEAVES[index])}, {"root": flipped(top)}, {"path": [*path, top]}]
        changes += [{"index": other} for other in {index + 1, index ^ 1, index + size}]
        changes += [{"size": index}, {"size": size * 2}]
        for at, node in enumerate(path):
            changes.append({"path": [*path[:at], flipped(node), *path[at + 1 :]]})
            changes.append({"path": [*path[:at], *path[at + 1 :]]})
        if len(path) > 1:
            changes.append({"path": path[::-1]})
        assert [change for change in changes if merkle.is_included(**good | change)] == []
