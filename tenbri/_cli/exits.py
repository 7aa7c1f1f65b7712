"""Turning whatever a command raises into a message and an exit code.

Python and click both exit with 1 on an exception. Here 1 means "the stream is broken", so only
`StreamBrokenError` may give it.
"""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click
from click.exceptions import Exit

from tenbri.errors import StreamBrokenError, TenbriError

from .output import BROKEN, USAGE, warn

_INTERRUPTED = 130
_PIPE_CLOSED = 141  # as if by SIGPIPE: the verdict was not reached, so it is not 0


@contextmanager
def exit_codes() -> Iterator[None]:
    try:
        try:
            yield
        finally:
            if sys.stdout is not None:
                sys.stdout.flush()
    except Exit:
        raise
    except click.ClickException as error:
        with suppress(OSError):
            error.show()
        raise Exit(USAGE) from None
    except BrokenPipeError:
        _drop_output()
        raise Exit(_PIPE_CLOSED) from None
    except KeyboardInterrupt, click.Abort:
        raise Exit(_INTERRUPTED) from None
    except TenbriError as error:
        raise _failure(
            str(error), BROKEN if isinstance(error, StreamBrokenError) else USAGE
        ) from None
    except OSError as error:
        _drop_output()
        raise _failure(
            f"{error.filename or 'input or output'}: {error.strerror or error}"
        ) from None
    except Exception as error:
        raise _failure(_unexpected(error)) from None


def _failure(message: str, code: int = USAGE) -> Exit:
    with suppress(OSError):  # standard error may be a full disk or a closed pipe
        warn(message)
    return Exit(code)


def _unexpected(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__, limit=-1)[0]
    return (
        f"unexpected {type(error).__name__} at {os.path.basename(frame.filename)}:{frame.lineno}: "
        f"{str(error)[:500]}. This says nothing about the stream"
    )


def _drop_output() -> None:
    """Leave the interpreter nothing to fail to flush on its way out."""
    if sys.stdout is not None and sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
