"""`--input FILE` and `--output FILE`: JSON that is said to be what a call sent or got."""

import json
import math
from typing import Any

import click

from tenbri._format.secrecy import MAX_BODY_BYTES
from tenbri.errors import InvalidRequestError

from .saved import read_text

input_option = click.option(
    "--input", "sent", metavar="FILE", type=click.Path(), help="JSON said to be the call's input."
)
output_file_option = click.option(
    "--output", "got", metavar="FILE", type=click.Path(), help="JSON said to be its output."
)


def read_claims(sent: str | None, got: str | None) -> dict[str, Any]:
    """Return the keywords for `confirm()`."""
    paths = {"input": sent, "output": got}
    return {part: _read_json(path) for part, path in paths.items() if path is not None}


def read_texts(path: str) -> list[Any]:
    """Return the text of a file, then as it may have been before an editor saved it."""
    text = read_text(path, MAX_BODY_BYTES)
    ways = (text, text.removesuffix("\n"))
    return list(dict.fromkeys([*ways, *(way.replace("\n", "\r\n") for way in ways)]))


def _read_json(path: str) -> Any:
    """Refuse what a person and the digest would read differently."""

    def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) != len(pairs):
            raise ValueError("a name appears twice in one object")
        return found

    def number(text: str) -> float:
        if not math.isfinite(value := float(text)):
            raise ValueError("a number is not finite")
        return value

    text = read_text(path, MAX_BODY_BYTES)
    try:
        return json.loads(
            text, object_pairs_hook=members, parse_float=number, parse_constant=number
        )
    except ValueError as error:
        raise InvalidRequestError(f"{path} is not one JSON value: {error}") from None
    except RecursionError:
        raise InvalidRequestError(f"{path} is nested too deeply to read") from None
