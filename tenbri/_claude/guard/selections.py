"""Which files under a folder a program touches: its filters, and the expression of a `find`."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import takewhile

from .places import AtFile
from .shell import MAX_DEPTH

_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_MOST_WORDS = 500
"""A longer expression is taken to delete every file."""
_WITHOUT_VALUE = re.compile(
    r"-(depth|empty|executable|follow|ls|mount|no\w+|print0?|quit|readable|writable|xdev)"
)


@dataclass(frozen=True, slots=True)
class NameFilters:
    """The `--exclude` and `--include` patterns of a program, in any of their usual spellings."""

    excluded: tuple[str, ...] = ()
    included: tuple[str, ...] = ()
    skips_hidden: bool = False

    def __call__(self, names: Sequence[str], path: str) -> AtFile:
        if not names:
            return AtFile(False, True)
        spelt = names[-1], "/".join(names), path
        if (self.skips_hidden and names[-1].startswith(".")) or _fits(spelt, self.excluded):
            return AtFile(False, False)
        is_included = not self.included or _fits(spelt, self.included)
        return AtFile(is_included and not os.path.isdir(path), True)


def _fits(spellings: Sequence[str], patterns: Sequence[str]) -> bool:
    bare = (re.sub(r"^(\.|\*\*)?/|/\**$", "", pattern) for pattern in patterns)
    return any(fnmatchcase(text.lstrip("/"), each) for each in bare for text in spellings)


@dataclass(slots=True)
class _Visit:
    shown: str
    """The path as `find` prints it."""
    path: str
    acts: bool = False
    descends: bool = True


_Test = Callable[[_Visit], bool | None]
"""None means that we cannot tell, and then both ways are followed."""


class FindExpression:
    """`words` are what follows the folders. `counts` is given each action, with its command.

    Without an action, `find` prints, and `counts` is given `["-print"]`.
    """

    def __init__(self, root: str, words: Sequence[str], counts: Callable[[list[str]], bool]):
        words = words if len(words) <= _MOST_WORDS else ["-delete"]
        self._root, self._words, self._counts = root, list(reversed(words)), counts
        self._least, self._most = 0, 1 << 30
        self._has_action = self.can_act = False
        self._test = self._either(0)
        if not self._has_action:
            self._test = _chain([self._test, self._action(["-print"])], until=False)

    def __call__(self, names: Sequence[str], path: str) -> AtFile:
        visit = _Visit(os.path.join(self._root, *names), path)
        if len(names) >= self._least:
            self._test(visit)
        return AtFile(visit.acts, visit.descends and len(names) < self._most)

    def _either(self, depth: int) -> _Test:
        choices: list[list[_Test]] = [[]]
        while self._words and (word := self._words.pop()) != ")":
            if word in ("-o", "-or", ","):
                choices.append([])
            elif word not in ("-a", "-and"):
                choices[-1].append(self._term(word, depth))
        return _chain([_chain(tests, until=False) for tests in choices], until=True)

    def _term(self, word: str, depth: int) -> _Test:
        if word in ("(", "!", "-not") and (depth >= MAX_DEPTH or not self._words):
            return _unknown
        if word == "(":
            return self._either(depth + 1)
        if word in ("!", "-not"):
            test = self._term(self._words.pop(), depth + 1)
            return lambda visit: None if (found := test(visit)) is None else not found
        if word in _ACTIONS:
            rest = (self._words.pop() for _ in range(len(self._words)))
            return self._action([word, *takewhile(lambda each: each not in (";", "+"), rest)])
        if word in ("-delete", "-print", "-print0"):
            return self._action([word])
        if word == "-prune":
            return _prune
        if word == "-empty":
            return lambda visit: None if _is_empty(visit.path) else False
        if _WITHOUT_VALUE.fullmatch(word) or not self._words:
            return _unknown
        return self._with_value(word, self._words.pop())

    def _with_value(self, word: str, value: str) -> _Test:
        fold = str.lower if word.startswith("-i") else str
        if word in ("-name", "-iname"):
            return lambda visit: fnmatchcase(fold(os.path.basename(visit.shown)), fold(value))
        if word in ("-path", "-ipath", "-wholename"):
            return lambda visit: fnmatchcase(fold(visit.shown), fold(value))
        if word == "-type":
            return lambda visit: ("d" if os.path.isdir(visit.path) else "f") in value
        if word == "-regex" and (ending := re.fullmatch(r"\.\*\\(\.\w+)\$?", value)):
            return lambda visit: visit.shown.endswith(ending[1])
        if word in ("-maxdepth", "-mindepth") and re.fullmatch(r"[0-9]{1,9}", value):
            setattr(self, "_most" if word == "-maxdepth" else "_least", int(value))
            return lambda _: True
        return _unknown

    def _action(self, words: list[str]) -> _Test:
        counts = self._counts(words)
        self._has_action, self.can_act = True, self.can_act or counts

        def act(visit: _Visit) -> bool | None:
            visit.acts |= counts
            return None if words[0] in _ACTIONS else True

        return act


def _chain(tests: list[_Test], *, until: bool) -> _Test:
    def run(visit: _Visit) -> bool | None:
        is_sure = True
        for test in tests:
            descends = visit.descends
            found = test(visit)
            if not is_sure:  # so it may not have come to a -prune
                visit.descends = descends
            if found is until:
                return until
            is_sure &= found is not None
        return not until if is_sure else None

    return run


def _prune(visit: _Visit) -> bool:
    visit.descends = False
    return True


def _unknown(_visit: _Visit) -> None:
    return None


def _is_empty(path: str) -> bool:
    try:
        return not os.listdir(path) if os.path.isdir(path) else not os.path.getsize(path)
    except OSError:
        return False
