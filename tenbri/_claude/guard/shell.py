"""Splitting a shell command line into simple commands. Pure, and in one pass.

It follows quotes, variables, substitutions, redirections and here-documents. It accepts any text:
what a shell would reject is still split into words.
"""

import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

MAX_DEPTH = 32
"""Substitutions and subshells that nest deeper are read as if they did not nest."""

UNKNOWN = "\ufffd"
"""Stands for text that only running the command would give."""

_VARIABLE = r"\$(?:\{(?P<braced>\w+)(?::?[-=](?P<default>[^{}]*))?\}|(?P<name>\w+))"
_SHARED = rf"\\(?P<escaped>.)|(?P<pwd>\$\(pwd\)|`pwd`)|(?P<nested>\$\(|`)|{_VARIABLE}"
_IN_QUOTES = re.compile(rf'(?P<quote>")|{_SHARED}|(?P<text>[^"\\$`]+|.)', re.DOTALL)
_OUTSIDE = re.compile(
    rf"""(?P<quote>\$?")|\$?'(?P<literal>[^']*)'?|{_SHARED}|(?P<space>[ \t]+)"""
    r"|(?P<redirect>\d?(?:<<<|<<-?|&>>?|>[>|&]?|<[>&]?)(?!\())|(?P<open>[<>]?\()"
    r"""|(?P<end>[;&|\n)])|(?P<text>[^\s;&|()<>"'\\$`]+|.)""",
    re.DOTALL,
)
_HOME = re.compile(r"^(\w+=|--?[\w-]+=)?~(?=/|$)")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_MOST_EXPANDED = 1 << 20
"""How many characters the variables of one command line may add. Later ones are unknown."""


class Word(NamedTuple):
    text: str
    is_pattern: bool = False
    """It has a wildcard or a brace outside quotes."""


@dataclass(slots=True)
class Command:
    words: list[Word] = field(default_factory=list)
    reads: list[Word] = field(default_factory=list)
    writes: list[Word] = field(default_factory=list)
    documents: list[str] = field(default_factory=list)
    """The text that it is given on standard input."""
    is_piped_to: bool = False


class Shell:
    """Reads `text`. Whoever takes its commands keeps `variables["PWD"]` up to date."""

    def __init__(self, text: str, variables: dict[str, str], depth: int = 0) -> None:
        self._text, self._at, self.variables, self.depth = text, 0, variables, depth
        self._room = _MOST_EXPANDED
        self._loops: set[str] = set()
        """The variables of `for` loops. Each has all its values at once, in braces."""

    def commands(self, closer: str | None = None) -> Iterator[Command]:
        command, redirect = Command(), ""
        waiting: list[Command] = []  # a here-document's text starts on the next line
        marks: list[tuple[Command, str]] = []
        while self._at < len(self._text) and (found := _OUTSIDE.match(self._text, self._at)):
            kind, token = found.lastgroup, found[0]
            if token.startswith("#"):
                self._at = self._line_end()
            elif kind == "space" or token == "\\\n":
                self._at = found.end()
            elif kind == "redirect":
                self._at, redirect = found.end(), token.lstrip("0123456789")
            elif kind in ("end", "open") or token == closer:
                self._at = found.end()
                if kind == "open":
                    yield from self._nested(")")
                    continue
                waiting.append(self._assign(command))
                command, redirect = Command(is_piped_to=token == "|" and bool(command.words)), ""
                if token == "\n":
                    self._read_documents(marks)
                if not marks:
                    yield from waiting
                    waiting.clear()
                if token == closer:
                    break
            else:
                word = yield from self._word(closer)
                if redirect in ("<<", "<<-"):
                    marks.append((command, word.text))
                elif redirect == "<<<":
                    command.documents.append(word.text)
                elif redirect.endswith("&") and re.fullmatch(r"\d+|-", word.text):
                    pass  # "2>&1" names no file
                elif redirect:
                    (command.writes if ">" in redirect else command.reads).append(word)
                else:
                    command.words.append(word)
                redirect = ""
        yield from (*waiting, command)

    def _word(self, closer: str | None) -> Generator[Command, None, Word]:
        pieces: list[str] = []
        quoted = is_pattern = False
        while found := (_IN_QUOTES if quoted else _OUTSIDE).match(self._text, self._at):
            kind = found.lastgroup
            if kind in ("space", "redirect", "open", "end") or found[0] == closer == "`":
                break
            self._at = found.end()
            if kind == "quote":
                quoted = not quoted
            elif kind == "nested":
                yield from self._nested("`" if found[0] == "`" else ")")
                pieces.append(UNKNOWN)
            elif kind in ("name", "braced", "default", "pwd"):
                value = self.variables.get(name := found["name"] or found["braced"] or "PWD")
                default = found["default"] and self._expand_home(found["default"])
                value = value or default or UNKNOWN
                self._room -= len(value)
                pieces.append(value if self._room >= 0 else UNKNOWN)
                is_pattern |= name in self._loops or (not quoted and "*" in pieces[-1])
            elif kind == "text" and not quoted:
                is_pattern |= any(mark in found[0] for mark in "*?[{")
                pieces.append(found[0] if pieces else self._expand_home(found[0]))
            elif found[0] != "\\\n":
                pieces.append(found[kind or 0])
        return Word("".join(pieces), is_pattern)

    def _nested(self, closer: str) -> Iterator[Command]:
        if self.depth < MAX_DEPTH:
            cwd, self.depth = self.variables["PWD"], self.depth + 1
            yield from self.commands(closer)
            self.variables["PWD"], self.depth = cwd, self.depth - 1

    def _expand_home(self, text: str) -> str:
        home = self.variables.get("HOME", "~")
        return _HOME.sub(lambda found: (found[1] or "") + home, text).replace("$HOME", home, 1)

    def _assign(self, command: Command) -> Command:
        texts = [word.text for word in command.words]
        if len(texts) > 3 and texts[0] == "for" and texts[2] == "in":
            self.variables[texts[1]] = "{" + ",".join(texts[3:]) + "}" if texts[4:] else texts[3]
            self._loops.add(texts[1])
        for text in texts[1:] if texts[:1] in (["export"], ["local"], ["declare"]) else texts:
            if (found := _ASSIGNMENT.fullmatch(text)) is None:
                break
            self.variables[found[1]] = found[2]
        return command

    def _read_documents(self, marks: list[tuple[Command, str]]) -> None:
        for command, mark in marks:
            lines = []
            while self._at < len(self._text):
                end = self._line_end()
                line, self._at = self._text[self._at : end], end + 1
                if line.lstrip("\t") == mark:
                    break
                lines.append(line)
            command.documents.append("\n".join(lines))
        marks.clear()

    def _line_end(self) -> int:
        end = self._text.find("\n", self._at)
        return len(self._text) if end < 0 else end
