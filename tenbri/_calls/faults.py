"""Saying what went wrong without quoting what a tool was given."""

import logging
import os
import traceback

from tenbri.errors import TenbriError

logger = logging.getLogger("tenbri")


def cause(error: BaseException) -> str:
    """Return Tenbri's own message, or else the error's type and place: its text may hold input."""
    if isinstance(error, TenbriError):
        return str(error)
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        code = frame.f_code
        place = f" in {code.co_name} ({os.path.basename(code.co_filename)}:{line})"
    return type(error).__name__ + place
