"""Reading a simple command: which program it really runs, and with what options and filters."""

import os
import re
from collections.abc import Iterator
from itertools import islice

from .selections import NameFilters
from .shell import Command, Word


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PREFIXES = names(
    "! { builtin command do doas elif else env exec if nice nohup setsid stdbuf sudo then time "
    "timeout until uvx while xargs npx bunx"
)
_RUNNER = re.compile(r"(uv|poetry|pdm|pipenv|pipx) run|python[\d.]* -m")
_PREFIX_VALUE = re.compile(r"(sudo|doas) -[ug]|env -u|xargs -[Id]|timeout -s")
_LEAVES_OUT = re.compile(r"--(extend-)?(exclude(-dir)?|ignore(-dir|-glob|-path|-pattern)?)")
_TAKES_IN = re.compile(r"--(include|i?glob)")
_SHORT_FILTERS = {"git": {"-e": "--exclude"}, "zip": {"-x": "--exclude"}, "rg": {"-g": "--glob"}}
_SETTING = re.compile(r"(?:--?[\w-]+|\w+)=")
_PREFIX_OPTION = re.compile(r"-.*|[\d.]+[smhd]?|\w+=.*", re.DOTALL)
_NAME = re.compile(r"[\w-]+/[\w/-]+(:[\w.-]+)?")
_BRACES = re.compile(r"\{([^{}]*)\}")
MOST_ALTERNATIVES = 256


def invoked(command: Command) -> tuple[str, list[Word], NameFilters | None]:
    """Return the program that really runs, its arguments, and apart from those its filters."""
    program, at = named([word.text for word in command.words])
    words = iter(command.words[at + 1 :])
    arguments: list[Word] = []
    excluded: list[str] = []
    included: list[str] = []
    for word in words:
        option, equals, value = word.text.partition("=")
        option = _SHORT_FILTERS.get(program, {}).get(option, option)
        if _LEAVES_OUT.fullmatch(option) or _TAKES_IN.fullmatch(option):
            pattern = word._replace(text=value) if equals else next(words, Word(""))
            for text, _ in spread(pattern._replace(is_pattern=True)):
                leaves_out = _LEAVES_OUT.fullmatch(option) or text.startswith("!")
                (excluded if leaves_out else included).append(text.removeprefix("!"))
        elif program == "rg" and re.fullmatch(r"-t\w*|--type", option):
            included.append(
                f"*.{value or option[2:].removeprefix('type') or next(words, word).text}"
            )
        else:
            arguments += spread(word)
    shows_hidden = has_option(arguments, ".", "--hidden") or any(
        "-uu" in each.text for each in arguments
    )
    skips_hidden = program in ("ag", "rg") and not shows_hidden
    # For rsync, an included name is an exception to what is excluded.
    filters = NameFilters(tuple(excluded), tuple(included) * (program != "rsync"), skips_hidden)
    return program, arguments, None if filters == NameFilters() else filters


def named(words: list[str]) -> tuple[str, int]:
    """Return the program that `words` run, past any such as `sudo`, and where it is named."""
    at, prefix = 0, ""
    while at < len(words):
        name = os.path.basename(words[at])
        is_runner = _RUNNER.fullmatch(" ".join([name, *words[at + 1 : at + 2]]))
        if is_runner or _PREFIX_VALUE.fullmatch(f"{prefix} {words[at]}"):
            at += 1
        elif name in _PREFIXES:
            prefix = name
        elif not _PREFIX_OPTION.fullmatch(words[at]):
            return name, at
        at += 1
    return "", at


def spread(word: Word) -> Iterator[Word]:
    return islice(_alternatives(word), MOST_ALTERNATIVES)


def _alternatives(word: Word, depth: int = 0) -> Iterator[Word]:
    found = _BRACES.search(word.text) if word.is_pattern and len(word.text) < 4096 else None
    if found is None or depth > 8:
        yield word
        return
    for choice in found[1].split(","):
        text = word.text[: found.start()] + choice + word.text[found.end() :]
        yield from _alternatives(Word(text, True), depth + 1)


def plain(arguments: list[Word]) -> list[Word]:
    return [word for word in arguments if not word.text.startswith("-")]


def with_slash(arguments: list[Word], cwd: str) -> list[Word]:
    """Return the words that look like paths, as in `x/y`, `--out=x/y`, `of=x/y` and `@x/y`.

    A branch, an image or a route may be called `audit/x`. Unlike a file, that does not exist, and
    has no dot or wildcard to mark it as a path.
    """
    return [
        word._replace(text=path)
        for word in arguments
        if "/" in word.text
        for found in [_SETTING.match(word.text)]
        for path in [word.text[found.end() if found else 0 :].removeprefix("@")]
        if word.text.startswith("of=")
        or not _NAME.fullmatch(path)
        or os.path.lexists(os.path.join(cwd, path))
        if not re.search(r"[(\n]", path) or path.startswith("/")  # else it is code
    ]


def has_option(arguments: list[Word], letters: str, long: str = "--\0") -> bool:
    """Say whether there is the option `long`, or a short one among `letters`."""
    return any(
        text.startswith(long) if text.startswith("--") else any(each in text for each in letters)
        for text, _ in arguments
        if text.startswith("-")
    )
