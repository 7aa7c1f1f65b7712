"""What each program does to the paths that it is given.

A word is not always a path: `npm audit` does not touch `./audit`. So a bare word counts only as an
operand of a program that is known to take files. For any other program a word counts if it has a
slash and is not a mere name, such as a branch's. The program is then assumed to change it.
"""

import os
import re
from collections.abc import Iterator
from itertools import pairwise

from .arguments import (
    has_option,
    named,
    names,
    plain,
    with_slash,
)
from .places import Access
from .shell import Word

Operands = Iterator[tuple[Word, Access]]
_SEARCHERS = names("ag awk egrep fgrep grep jq rg sed yq")
_READERS = names(
    "[ [[ base64 cat cmp comm cut diff du file head hexdump less ls md5sum more nl od readlink "
    "realpath sha1sum sha256sum sha512sum sort stat strings tac tail test tree uniq wc xxd "
    "bat cloc column json.tool paste zcat"
)
_COPIERS = names("cp install rsync scp")
_CHANGERS = names(
    "chattr chgrp chmod chown gzip mkdir rm rmdir setfacl shred tee touch truncate unlink xz"
)
_REMOVERS = names("rimraf trash trash-put")
_GIT_READS = names("blame check-ignore diff grep log ls-files show status")
_TENBRI_READS = names(
    "calls confirm crosscheck export query receipt report sample schema sessions show tail verify"
)
_WITH_VALUE = re.compile(r"-[ABCem]|--(regexp|expression|context|max-count)")
_OUTPUT = ("-o", "--out", "--output")


def operands(program: str, arguments: list[Word], cwd: str) -> Operands:
    files = plain(arguments)
    is_recursive = has_option(arguments, "rR", "--recursive")
    if program in _SEARCHERS:
        yield from _search(program, arguments)
    elif program == "diff" and is_recursive:
        yield from _each(files, Access.SEARCH_TREE)
    elif program == "ln":
        links = files[-1:] if len(files) > 1 else []
        yield from _each(
            files, Access.READ if has_option(arguments, "s", "--symbolic") else Access.CHANGE
        )
        yield from _each(links, Access.CHANGE)
    elif program in _REMOVERS:
        yield from _each(files, Access.CHANGE_TREE)
    elif program == "chmod" and files and re.fullmatch(r"u\+[rwxX]+", files[0].text):
        yield from _each(files[1:], Access.CHANGE)  # in a tree, its owner has those rights already
    elif program in _READERS:
        writes = program == "sort" and has_option(arguments, "o", "--output")
        yield from _each(files, Access.CHANGE if writes else Access.READ)
    elif program in _COPIERS or program == "mv":
        whole = is_recursive or has_option(arguments, "a", "--archive")
        copied = Access.COPY_TREE if whole else Access.READ
        into_first = Word("-t") in arguments and program != "rsync"
        sources, into = (files[1:], files[:1]) if into_first else (files[:-1], files[-1:])
        yield from _each(sources, Access.CHANGE_TREE if program == "mv" else copied)
        mirrors = has_option(arguments, "", "--delete")
        yield from _each(into, Access.CHANGE_TREE if mirrors else Access.CHANGE)
        for source in sources if into and program != "rsync" else ():
            inside = os.path.join(into[0].text, os.path.basename(source.text.rstrip("/")))
            yield Word(inside), Access.CHANGE
    elif program in _CHANGERS:
        yield from _each(files, Access.CHANGE_TREE if is_recursive else Access.CHANGE)
    elif program in ("tar", "zip"):
        yield from _archive(program, arguments)
    elif program == "git":
        yield from _git(arguments)
    else:
        verb = files[0].text if files else ""
        reads = (program == "tenbri" and verb in _TENBRI_READS) or Word("--check") in arguments
        yield from _each(with_slash(arguments, cwd), Access.READ if reads else Access.CHANGE)
        if program == "tenbri" and verb == "hooks" and _sets_hooks(arguments):
            yield Word(".claude/settings.json"), Access.CHANGE
        outputs = [word for option, word in pairwise(arguments) if option.text in _OUTPUT]
        unpacked = [word for option, word in pairwise(arguments) if option.text == "-d"]
        yield from _each(outputs + unpacked * (program == "unzip"), Access.CHANGE)


def _sets_hooks(arguments: list[Word]) -> bool:
    texts = {word.text for word in arguments}
    return bool(texts & {"install", "uninstall"}) and not texts & {"--print", "--help", "-h"}


def _search(program: str, arguments: list[Word]) -> Operands:
    files = [
        word
        for option, word in pairwise([Word(""), *arguments])
        if not word.text.startswith("-") and not _WITH_VALUE.fullmatch(option.text)
    ]
    # The first is the pattern, unless an option gives that.
    is_given = any(re.match(r"-[ef]|--(regexp|expression|file)\b", text) for text, _ in arguments)
    if program in ("awk", "jq", "yq"):
        files, is_given = plain(arguments), Word("-f") in arguments
    files = files if is_given else files[1:]
    if program in ("awk", "jq", "sed", "yq"):
        in_place = program != "jq" and has_option(arguments, "i", "--in")
        yield from _each(files, Access.CHANGE if in_place else Access.READ)
    elif program in ("ag", "rg") or has_option(arguments, "rR", "--recursive"):
        lists = Word("--files") in arguments
        yield from _each(files or [Word(".")], Access.READ if lists else Access.SEARCH_TREE)
    else:
        yield from _each(files, Access.READ)


def spares_ignored(program: str, arguments: list[Word]) -> bool:
    if program == "git":
        return arguments[:1] == [Word("clean")] and not has_option(arguments, "xX")
    return program in ("ag", "rg") and not has_option(arguments, "u", "--no-ignore")


def _archive(program: str, arguments: list[Word]) -> Operands:
    mode = arguments[0].text.lstrip("-") if arguments else ""
    packs = program == "zip" or mode == "create" or ("c" in mode and mode != "extract")
    folder = previous = ""
    if packs and (archive := plain(arguments[program == "tar" :])[:1]):
        yield archive[0], Access.CHANGE
    for word in arguments:
        if previous == "-C":
            folder = word.text
            yield word, Access.READ if packs else Access.CHANGE
        elif not word.text.startswith("-"):
            inside = word._replace(text=os.path.join(folder, word.text))
            yield inside, Access.COPY_TREE if packs else Access.READ
        previous = word.text


def _git(arguments: list[Word]) -> Operands:
    verb, *files = plain(arguments) or [Word("")]
    if verb.text == "clean":
        if not has_option(arguments, "n", "--dry-run"):
            yield from _each(files or [Word(".")], Access.CLEAN_TREE)
    elif verb.text == "stash" and has_option(arguments, "a", "--all"):
        yield Word("."), Access.CLEAN_TREE
    elif verb.text in ("rm", "mv") and Word("--cached") not in arguments:
        yield from _each(files, Access.CHANGE)
    elif verb.text in _GIT_READS or verb.text == "add":
        yield from _each([word for word in files if "/" in word.text], Access.READ)
    elif verb.text in ("checkout", "restore"):  # a branch may be called audit/x
        yield from _each([word for word in files if Word("--") in arguments], Access.CHANGE)


def changes_files(command: list[str]) -> bool:
    """Say whether `command` is known to change the files that it is given."""
    program, _ = named(command)
    in_place = program in ("sed", "perl") and has_option(
        list(map(Word, command)), "i", "--in-place"
    )
    return in_place or program in _CHANGERS or program in _REMOVERS or program == "mv"


def shows_files(command: list[str]) -> bool:
    """Say whether `command` is known to give out what is in the files that it is given."""
    program, _ = named(command)
    is_reader = program in _READERS and program not in ("du", "file", "ls", "stat", "test", "wc")
    return is_reader or program in _SEARCHERS or program in _COPIERS


def _each(words: list[Word], access: Access) -> Operands:
    return ((word, access) for word in words if word.text)
