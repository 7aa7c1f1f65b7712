"""The files and folders that are guarded, and whether a path leads to one of them."""

import glob
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from tenbri._recorder.protocol import Folders

MAX_PATH = 4096
"""No system call takes a longer path."""

_WILDCARD = re.compile(r"[*?[]")
_OWN_CWD = re.compile(r"^/+proc/+(?:thread-)?self/+cwd(?=/|$)")


@dataclass(frozen=True, slots=True)
class Place:
    """An absolute path that no tool may change. If it is `secret`, none may read it either."""

    path: str
    name: str
    """What a refusal calls it."""
    secret: bool


class Access(Enum):
    READ = auto()
    COPY_TREE = auto()
    """Reads everything under the path."""
    SEARCH_TREE = auto()
    """The same, but the program goes on if it cannot open something."""
    CHANGE = auto()
    CHANGE_TREE = auto()
    """Moves, deletes or changes everything under the path."""
    CLEAN_TREE = auto()
    """Deletes everything under the path that git does not track."""


class AtFile(NamedTuple):
    acts: bool
    descends: bool


Selection = Callable[[Sequence[str], str], AtFile]
"""What a program does at a file in a tree, given the names that lead there and its whole path."""


class Touch(NamedTuple):
    """What a call would do to a path."""

    path: str
    access: Access
    cwd: str
    is_pattern: bool = False
    only: Selection | None = None
    """For a tree: which of its files are touched."""
    spares_ignored: bool = False
    """For a tree: what git ignores is not touched."""


def places_of(folders: Iterable[Folders]) -> list[Place]:
    """Return what must be guarded for the recorders that have these `folders`."""
    found = (
        Place(path, name, secret)
        for each in folders
        for path, name, secret in (
            (each.keys, "the keys that sign this agent's record", True),
            (each.token_file, "the token that writes this agent's record", True),
            (each.index, "the index of this agent's record", True),
            (each.stream, "this agent's record", False),
        )
        if path is not None
    )
    return list(dict.fromkeys(found))


def spellings(place: Place) -> list[str]:
    """Return the path of `place` as it was given, and without symlinks if that differs."""
    return list(dict.fromkeys((os.path.abspath(place.path), os.path.realpath(place.path))))


class Places:
    def __init__(self, places: Iterable[Place]) -> None:
        self._roots = [(each, root, _parts(root)) for each in places for root in spellings(each)]

    def reached_by(self, use: Touch) -> Place | None:
        """Return a place that does not allow `use`, if there is one."""
        only_reads = use.access in (Access.READ, Access.COPY_TREE, Access.SEARCH_TREE)
        for parts in _destinations(use):
            for place, root, root_parts in self._roots:
                if (place.secret or not only_reads) and _reaches(use, parts, root, root_parts):
                    return place
        return None


def _destinations(use: Touch) -> Iterator[list[str]]:
    """Give the parts of each absolute path that `use` may come to."""
    path = os.path.join(use.cwd, _OWN_CWD.sub(lambda _: use.cwd, use.path))
    if len(path) > MAX_PATH:
        path = os.path.normpath(path)
    if len(path) > MAX_PATH or "\0" in path:
        return
    # The CLI drops "link/.." before it follows the link, and a shell command does so after.
    plain = os.path.normpath(path)
    yield _parts(plain)
    for each in {plain, path} if ".." in path else (plain,):
        try:
            real = os.path.realpath(each)
        except ValueError:  # no file can have this name
            continue
        if real != plain:
            yield _parts(real)


def _reaches(use: Touch, parts: list[str], root: str, root_parts: list[str]) -> bool:
    for part, name in zip(parts, root_parts, strict=False):
        if part != name and not (use.is_pattern and _expands_to(part, name)):
            return False
    depth, rest = len(root_parts), parts[len(root_parts) :]
    by_wildcard = parts[:depth] != root_parts[: len(parts)]
    if rest:
        # "*/*.py" fits any folder, and reaches only one that has such a file.
        return not by_wildcard or _holds(root, os.path.join(*rest))
    if len(parts) == depth and use.access in (Access.READ, Access.CHANGE):
        return not by_wildcard or not os.path.isdir(root)  # "wc -l *" opens nothing in a folder
    if use.access in (Access.READ, Access.CHANGE) or not os.path.lexists(root):
        return False
    if use.access is Access.CLEAN_TREE and not os.path.isdir(root):
        return False  # a single file, such as a project's settings, is as a rule tracked
    if use.spares_ignored and len(parts) < depth and _is_ignored(root, use.access):
        return False
    if use.only is None:
        return True
    names = Path(root).parts[1:]
    return _selects(use.only, os.path.join("/", *names[: len(parts)]), names[len(parts) :])


def _is_ignored(root: str, access: Access) -> bool:
    # A search obeys that file only inside a repository, and git cleans nowhere else.
    repositories = (os.path.lexists(folder / ".git") for folder in Path(root).parents)
    has_file = os.path.exists(os.path.join(root, ".gitignore"))
    return has_file and (access is Access.CLEAN_TREE or any(repositories))


def _selects(selection: Selection, top: str, way: Sequence[str]) -> bool:
    """Say whether a program that starts at `top` acts on the `way` to a place, or inside it."""
    todo: list[tuple[tuple[str, ...], str]] = [((), top)]
    while todo:
        names, path = todo.pop()
        acts, descends = selection(names, path)
        if acts:
            return True
        if descends:
            below = way[len(names) : len(names) + 1] or _names_in(path)
            todo += (((*names, name), os.path.join(path, name)) for name in below)
    return False


def _names_in(path: str) -> list[str]:
    try:
        return [] if os.path.islink(path) else os.listdir(path)
    except OSError:
        return []


def _expands_to(pattern: str, name: str) -> bool:
    is_hidden = name.startswith(".") and not pattern.startswith(".")
    return bool(_WILDCARD.search(pattern)) and not is_hidden and fnmatchcase(name, pattern)


def _holds(root: str, pattern: str) -> bool:
    return next(glob.iglob(pattern, root_dir=root, recursive=True), None) is not None


def _parts(path: str) -> list[str]:
    # The usual file system of macOS ignores case.
    return [
        part for part in (path.lower() if sys.platform == "darwin" else path).split("/") if part
    ]
