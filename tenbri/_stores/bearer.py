"""This process's token for a signer, kept where the processes that it starts cannot find it.

The variables are taken out of the environment at first use. A fork keeps the token in its memory,
and a multiprocessing worker is handed it with its task.
"""

import os
import re
import sys
import threading
from contextlib import suppress
from hashlib import sha256

from tenbri._format.wire import MAX_PASSES, PASS_VARIABLE, pass_for
from tenbri.errors import InvalidRequestError

TOKEN, TOKEN_FILE = "TENBRI_TOKEN", "TENBRI_TOKEN_FILE"

_MAX_FILE_BYTES = 4096
_TAKING = threading.Lock()


class Bearer:
    """A token, or the file that holds one. It never shows the token in its `repr`."""

    def __init__(self, token: str | None = None, file: str | None = None) -> None:
        self.file = file
        self.token = _read(file) if file else _checked(token or "", "the token")

    def reload(self) -> bool:
        """Read the file again, and say whether it now holds another token."""
        before = self.token
        if self.file is not None:
            with suppress(InvalidRequestError):  # it may be in the middle of being replaced
                self.token = _read(self.file)
        return self.token != before


def find_bearer(token: str | None, url: str) -> Bearer:
    """Return `token` if it is given, and otherwise the one that the variables name."""
    from multiprocessing import current_process  # only a signer's client pays for it

    inherited: dict[str, tuple[str, str]] = vars(current_process())["_config"]
    with _TAKING:
        text, file = _take(TOKEN), _take(TOKEN_FILE)
        if text or file:
            inherited["tenbri"] = text, file and os.path.abspath(os.path.expanduser(file))
        text, file = inherited.get("tenbri", ("", ""))
    if token is not None:
        return Bearer(token)
    if text and file:
        raise InvalidRequestError(f"set {TOKEN} or {TOKEN_FILE}, not both")
    if not text and not file:
        raise InvalidRequestError(
            f"{url} needs a token: set {TOKEN} or {TOKEN_FILE} "
            "(a process does not inherit them from a parent that has used them)"
        )
    return Bearer(text, file or None)


def leave_pass(name: str, bearer: Bearer) -> None:
    """Put the token's pass where a CLI that this process starts will find it."""
    ours = pass_for(name, sha256(bearer.token.encode()).hexdigest())
    with _TAKING:
        passes = dict.fromkeys([ours, *os.environ.get(PASS_VARIABLE, "").split()])
        os.environ[PASS_VARIABLE] = " ".join(list(passes)[:MAX_PASSES])


def _take(name: str) -> str:
    if name not in os.environ:
        return ""
    value = os.environ[name]
    if sys.platform == "linux":
        _blank(name.encode())
    del os.environ[name]
    return value.strip()


def _blank(name: bytes) -> None:
    """Overwrite a variable's value where it lies: /proc/PID/environ shows it even once unset."""
    import ctypes

    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_void_p
    if address := getenv(name):
        ctypes.memset(address, 0, len(ctypes.string_at(address)))


def _read(file: str) -> str:
    try:
        with open(file, "rb") as opened:
            data = opened.read(_MAX_FILE_BYTES)
    except OSError as error:
        # Not named: the variable may hold the token itself by mistake.
        raise InvalidRequestError(f"{TOKEN_FILE} cannot be read: {error.strerror}") from None
    is_wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))  # as PowerShell's > saves it
    return _checked(data.decode("utf-16" if is_wide else "utf-8-sig", "replace"), TOKEN_FILE)


def _checked(text: str, source: str) -> str:
    if not isinstance(text, str) or not re.fullmatch(r"[!-~]{1,1024}", text := text.strip()):
        raise InvalidRequestError(
            f"{source} is not one word of ASCII: expected what `tenbri token create` printed"
        )
    return text
