"""Check 1: canonical bytes."""

from ...support.forge import dumps, sign
from .case import edit, note


def number(text):
    return edit(b'"n":7', b'"n":' + text)


def string(text):
    return edit(b'"s":"x"', b'"s":"' + text + b'"')


def line(change):
    def build(f):
        f.add()
        f.lines[-1] = change(f.lines[-1])

    return build


def nested(levels):
    """An entry of `levels` levels, itself and `ext` included."""
    value = []
    for _ in range(levels - 3):
        value = [value]
    return note(ext={"deep": value})


def of_length(length):
    def build(f):
        body = f.body(ext={"s": ""})
        spare = length - len(dumps({**body, "sig": sign("s1", "entry", body)}))
        f.add(ext={"s": "x" * spare})

    return build


TABLE = {
    3: {
        "the greatest integers": note(ext={"max": 2**53 - 1, "min": 1 - 2**53, "zero": 0}),
        "every escape": note(ext={"s": "".join(map(chr, range(32))) + '"\\/'}),
        "characters that stay bare": note(ext={"s": "\x7f\x85\u2028\ufeff\uffff\U0001f600"}),
        "names in UTF-16 order": note(ext={"\ufb33": 1, "\U0001f600": 2, "": 3, "a": 4}),
        "null, and empty things, in ext": note(ext={"a": None, "b": "", "c": [], "d": {}}),
        "ext that looks like a signature": note(ext={"a": 1, "sig": "x", "signer": "y"}),
        "a subject that looks like a signature": note(subject=',"sig":"x","signer":"'),
        "127 levels": nested(127),
        "a line of 1 MiB": of_length(2**20),
    },
    (3, "parse"): {
        "a cut line": line(lambda text: text[:-1]),
        "two values": line(lambda text: text + b"{}"),
        "only a space": line(lambda text: b" "),
        "a BOM": line(lambda text: b"\xef\xbb\xbf" + text),
        "UTF-16": line(lambda text: text.decode().encode("utf-16-le")),
        "a trailing comma": string(b'x",,"t":"y'),
        "bad UTF-8": string(b"\xff"),
        "overlong UTF-8": string(b"\xc0\xaf"),
        "a surrogate in UTF-8": string(b"\xed\xa0\x80"),
        "a lone high surrogate": string(rb"\ud800"),
        "a lone low surrogate": string(rb"\udc00"),
        "a lone surrogate in a name": edit(b'"s"', rb'"\ud800"'),
        "a bare tab": string(b"\t"),
        "an unknown escape": string(rb"\x41"),
        "NaN": number(b"NaN"),
        "Infinity": number(b"Infinity"),
        "a leading zero": number(b"07"),
        "a plus sign": number(b"+7"),
        "a point with no digits": number(b"7."),
        "an exponent with no digits": number(b"7e"),
        "128 levels": nested(128),
    },
    (3, "duplicate_key"): {
        "a name twice at the top": edit(b'"v":1', b'"v":1,"v":1'),
        "a name twice in ext": number(b'7,"n":7'),
        "a name twice inside an array": number(b'[{"a":1,"a":2}]'),
        "a name twice, once escaped": number(rb'7,"\u006e":7'),
        "a name twice, and a space": number(b'7, "n":7'),
    },
    (3, "not_integer"): {
        "1.0": number(b"1.0"),
        "1.5": number(b"1.5"),
        "1e2": number(b"1e2"),
        "1E2": number(b"1E2"),
        "1e999": number(b"1e999"),
        "-0": number(b"-0"),
        "a seq with a fraction": edit(b'"seq":3', b'"seq":3.0'),
        "a fraction, and a space": number(b" 1.5"),
    },
    (3, "integer_range"): {
        "2^53": number(b"%d" % 2**53),
        "-2^53": number(b"%d" % -(2**53)),
        "2^64-1": number(b"%d" % (2**64 - 1)),
        "2^64": number(b"%d" % 2**64),
        "a seq of 2^53": note(seq=2**53),
    },
    (3, "not_canonical"): {
        "a space": number(b" 7"),
        "a leading space": line(lambda text: b" " + text),
        "a trailing space": line(lambda text: text + b" "),
        "names out of order in ext": edit(b'"n":7,"s":"x"', b'"s":"x","n":7'),
        "names out of order at the top": line(lambda text: b'{"v":1,' + text[1:-7] + b"}"),
        "names in code point order": string('x","\ufb33":1,"\U0001f600":"'.encode()),
        "a needless escape": string(rb"\u0078"),
        "an escaped slash": string(rb"\/"),
        "an escape in upper case": string(rb"\u001F"),
        "a long escape for a line feed": string(rb"\u000a"),
        "an escaped surrogate pair": string(rb"\ud83d\ude00"),
        "spacing comes before members": edit(b'"v":1', b'"v":1, "w":1'),
    },
    (3, "too_large"): {"a line of 1 MiB and a byte": of_length(2**20 + 1)},
    (3, "invalid_field"): {
        "an array for an entry": line(lambda text: b"[]"),
        "a number for an entry": line(lambda text: b"7"),
        "null for an entry": line(lambda text: b"null"),
    },
}
