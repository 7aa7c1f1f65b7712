"""Limits to hold TOML text to before it is parsed.

The parser's memory grows with the square of the number of parts in a key, so 40 KB can exhaust it.
"""

import re

from tenbri.errors import InvalidRequestError

MAX_KEY_PARTS = 16
MAX_WORD = 1 << 14

# Each closing quote is optional, so that no text is scanned twice.
_TOKEN = re.compile(
    r'''
      (?P<comment> \#[^\n]* )
    | (?P<dot> \. )
    | (?P<end> [\n=,\[\]{}] )
    | """ (?: [^"\\] | \\. | "(?!"") ){0,%(most)d} "{0,5}
    | \'\'\' (?: [^'] | '(?!'') ){0,%(most)d} '{0,5}
    | " (?: [^"\\\n] | \\. ){0,%(most)d} "?
    | ' [^'\n]* '?
    | [^\s.=,\[\]{}"'\#]+
    '''  # noqa: UP031 (the pattern is full of braces)
    % {"most": MAX_WORD},
    re.VERBOSE | re.DOTALL,
)


def check_toml_limits(text: str) -> None:
    parts = 1
    for token in _TOKEN.finditer(text):
        parts = 1 if token["end"] else parts + bool(token["dot"])
        if parts > MAX_KEY_PARTS:
            problem = f"a key has at most {MAX_KEY_PARTS} parts"
        elif len(token[0]) > MAX_WORD and not token["comment"]:
            problem = f"a name or a value has at most {MAX_WORD:,} characters"
        else:
            continue
        line = text.count("\n", 0, token.start()) + 1
        raise InvalidRequestError(f"line {line}: {problem}")
