"""What a whole command line would do to files, following its `cd`, inner shells and pipes."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from .arguments import (
    MOST_ALTERNATIVES,
    invoked,
    names,
    plain,
    spread,
    with_slash,
)
from .places import Access, Touch
from .programs import changes_files, operands, shows_files, spares_ignored
from .selections import FindExpression
from .shell import MAX_DEPTH, Command, Shell, Word

_NO_FILES = names("basename case declare dirname echo export for local printf")
_SHELLS = names("bash dash eval ksh sh zsh")
_INTERPRETER = re.compile(r"(python|node|perl|ruby|php|deno|bun)[\d.]*")
_WRITING_CODE = re.compile(
    r"""["'][wax]b?\+?["']|["']rb?\+|>|write|append|remove|unlink|rename|replace|trunc|\brm"""
    r"|move|copy|chmod|mkdir|touch|connect|system|exec|spawn|subprocess|save|\.to_",
    re.IGNORECASE,
)
_QUOTED_PATH = re.compile(r"""(?<=["'])[^"'\n]{1,4096}(?=["'])""")
_TAKEN_TREE = re.compile(
    r"""\b(?:rmtree|rmSync|rm_rf?|remove_tree|rename(?:Sync)?|move)\(\s*["']([^"'\n]{1,4096})["']"""
)


def uses_of(text: str, variables: dict[str, str], depth: int = 0) -> Iterator[Touch]:
    """Give what the command line `text` would do. `variables` has `PWD`, and is changed."""
    shell = Shell(text, variables, depth)
    # What is printed may become the operands of a later command.
    printed_to = _fed_by_xargs(text)
    folders: list[str] = []
    for command in shell.commands():
        cwd = variables["PWD"]
        for words, access in ((command.reads, Access.READ), (command.writes, Access.CHANGE)):
            yield from (_use(each, access, cwd) for word in words for each in spread(word))
        command, cwd = _without_env_chdir(command, cwd)
        program, arguments, filters = invoked(command)
        if program in ("cd", "pushd", "popd"):
            _change_folder(program, arguments, variables, folders)
        elif program in _SHELLS and shell.depth < MAX_DEPTH:
            scripts = [" ".join(word.text for word in plain(arguments)), *command.documents]
            for script in scripts:
                yield from uses_of(script, dict(variables), shell.depth + 8)
        elif program == "find":
            yield from _find(arguments, cwd, printed_to)
        elif program in _NO_FILES:
            if printed_to is not None:
                access = Access.CHANGE if changes_files(printed_to) else Access.READ
                yield from (_use(word, access, cwd) for word in with_slash(arguments, cwd))
        else:
            if _INTERPRETER.fullmatch(program):
                yield from _quoted_paths(command, variables.get("HOME", "~"), cwd)
            while program == "git" and len(arguments) > 1 and arguments[0].text.startswith("-"):
                option, value = arguments[0].text, arguments[1].text
                cwd = os.path.join(cwd, value) if option == "-C" else cwd
                arguments = arguments[2 if option in ("-C", "-c") else 1 :]
            if command.is_piped_to and program in ("ag", "rg"):
                program = "grep"  # it searches its input, and no folder unless one is named
            spares = spares_ignored(program, arguments)
            for word, access in operands(program, arguments, cwd):
                yield Touch(word.text, access, cwd, word.is_pattern, filters, spares)


def _use(word: Word, access: Access, cwd: str) -> Touch:
    return Touch(word.text, access, cwd, word.is_pattern)


def _without_env_chdir(command: Command, cwd: str) -> tuple[Command, str]:
    """`env -C FOLDER` runs the rest of one command there."""
    words = [word.text for word in command.words[:3]]
    if len(words) == 3 and words[0] == "env" and words[1] in ("-C", "--chdir"):
        return replace(command, words=command.words[3:]), os.path.join(cwd, words[2])
    return command, cwd


def _change_folder(
    program: str, arguments: list[Word], variables: dict[str, str], stack: list[str]
) -> None:
    cwd = variables["PWD"]
    if program == "popd":
        folder = stack.pop() if stack else cwd
    elif Word("-") in arguments:
        folder = variables.get("OLDPWD", cwd)
    else:
        folder = next(iter(plain(arguments)), Word(variables.get("HOME", "/"))).text
    if program == "pushd":
        stack.append(cwd)
    variables.update(OLDPWD=cwd, PWD=os.path.normpath(os.path.join(cwd, folder))[:4096])


def _fed_by_xargs(text: str) -> list[str] | None:
    """Return the words of the command that the first `xargs` in `text` runs."""
    found = re.search(r"\bxargs\b[^|;&\n]{0,200}", text)
    return found[0].split() if found else None


def _find(arguments: list[Word], cwd: str, printed_to: list[str] | None) -> Iterator[Touch]:
    arguments = [word for word in arguments if word.text not in ("-H", "-L", "-P")]
    roots = list(takewhile(lambda word: word.text[:1] not in "-!(", arguments))
    words = [word.text for word in arguments[len(roots) :]]

    def command_of(action: list[str]) -> list[str]:
        if action[0].startswith("-print"):
            return printed_to or []
        return ["rm"] if action == ["-delete"] else action[1:]

    for root in roots[:MOST_ALTERNATIVES] or [Word(".")]:
        yield _use(root, Access.READ, cwd)
        for access, does in (
            (Access.CHANGE_TREE, changes_files),
            (Access.SEARCH_TREE, shows_files),
        ):
            only = FindExpression(root.text, words, lambda each: does(command_of(each)))  # noqa: B023
            if only.can_act:
                yield _use(root, access, cwd)._replace(only=only)


def _quoted_paths(command: Command, home: str, cwd: str) -> Iterator[Touch]:
    """Give the paths in code that is given on the command line or on standard input."""
    code = "\n".join([*(word.text for word in command.words), *command.documents])
    access = Access.CHANGE if _WRITING_CODE.search(code) else Access.READ
    paths = [(text, access) for text in _QUOTED_PATH.findall(code) if "/" in text]
    paths += [(text, Access.CHANGE_TREE) for text in _TAKEN_TREE.findall(code)]
    for text, how in dict.fromkeys(paths):
        yield Touch(home + text[1:] if text.startswith("~/") else text, how, cwd)
