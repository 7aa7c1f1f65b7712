"""Text that a manipulated model might put in a target or a tool's name."""

HOSTILE = [
    "<script>window.pwned=1</script>",
    '"><img src=x onerror="window.pwned=1">',
    "</script></style></textarea><!--<svg onload=window.pwned=1>",
    "' autofocus onfocus='window.pwned=1",
    "{{ 7*7 }}{% raw %}${7*7}",
    "javascript:window.pwned=1",
    "__proto__",
    "\x1b]0;title\x07\x1b[2J\x9b31m\x00\x7f",
    "invoice\u202efdp.exe\u2066\u200b\u2028",
    "one\r\n=2+2\nthree",
    "=cmd|' /C calc'!A0",
    "+1+1",
    "-2+3",
    "@SUM(A1)",
    "\t=1+1",
    "  =1+1",
    "\uff1d1+1",
    'a;=1+1;"=2+2',
    'x","=1+1',
    "'); DROP TABLE entries; --",
    "Zoë 退款 🙂",
]


def unseen(text):
    """Return the characters of `text` that a terminal would obey or hide, but for line feeds."""
    return {char for char in text if not char.isprintable() and char != "\n"}
