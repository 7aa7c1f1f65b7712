"""What a helper process runs. It imports little, so that even a short reading repays its start."""

import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

GOOD, BAD = b"+", b"-"


def serve() -> None:
    """Standard input, a socket, brings a function and then lots. Say if it is true of each."""
    with suppress(EOFError):
        job: Callable[[Any], bool] = pickle.load(sys.stdin.buffer)
        while True:
            os.write(0, GOOD if job(pickle.load(sys.stdin.buffer)) else BAD)
