"""How `show --reveal` and `export --reveal` show sealed bodies."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

import click
import msgspec
from msgspec.structs import asdict

from tenbri._proofs.reveal import Body, Opener, parse_body_keys
from tenbri._stream import Tenbri, opener_of
from tenbri._views.rows import Call, Match

from .output import BROKEN, count, warn

_WHY_CLOSED = {
    "no_key": "its key is not here, or was erased",
    "missing": "it is not in the store",
    "altered": "it does not match its entry",
}
REVEALED_LABELS = [
    f"revealed.{part}{end}" for part in ("input", "output") for end in ("", "_state")
]


def find_openers(logs: Sequence[Tenbri], reveal: bool, body_keys: list[str]) -> dict[str, Opener]:
    """Return an opener for each stream by its id, or none without --reveal."""
    if body_keys and not reveal:
        raise click.UsageError("--body-key is of use only with --reveal")
    named = {log.id: log for log in logs if reveal and log.is_named}
    exports = parse_body_keys(body_keys, named)
    return {stream: opener_of(log, exports) for stream, log in named.items()}


class RevealedColumns:
    """Adds a call's opened bodies to its row, and counts those that stay closed."""

    def __init__(self, openers: dict[str, Opener], *, as_json: bool) -> None:
        self._openers, self._as_json = openers, as_json
        self._states: Counter[str] = Counter()
        self.faults: list[str] = []

    def values(self, call: Call) -> dict[str, object]:
        values: dict[str, object] = {**call.named_values()}
        for body in self._openers[call.stream].open(call.entries):
            self._states[body.state] += 1
            if body.state == "altered":
                self.faults.append(f"{call.stream}: {_closed(body)}")
            if body.part != "body":
                values[f"revealed.{body.part}_state"] = body.state
                values[f"revealed.{body.part}"] = self._content(body.data)
        return values

    def _content(self, data: bytes | None) -> object:
        if data is None:
            return None
        if self._as_json:
            with suppress(ValueError, RecursionError):
                return msgspec.json.decode(data)
        return data.decode(errors="backslashreplace")

    def caveats(self) -> Iterator[str]:
        if not self._states:
            yield "nothing to reveal: the actions of these calls had no `capture`"
        for state in ("no_key", "missing"):
            if number := self._states[state]:
                yield f"cannot reveal {count(number, 'body', 'bodies')}: {_WHY_CLOSED[state]}"


def with_body(match: Match, body: Body | None) -> object:
    """Return `match` with a member `revealed`, which holds `json` or else `base64` if opened."""
    if body is None:
        return match
    shown: dict[str, object] = {"part": body.part, "state": body.state}
    if body.data is not None:
        try:
            shown["json"] = msgspec.json.decode(body.data)
        except ValueError, RecursionError:
            shown["base64"] = body.data
    return {**asdict(match), "revealed": shown}


def body_facts(body: Body | None) -> Iterator[tuple[str, str]]:
    if body is not None and body.data is not None:
        yield f"revealed {body.part}", body.data.decode(errors="backslashreplace")


def finish(bodies: list[Body]) -> None:
    """Say what could not be opened, and exit with 1 if a body was altered."""
    if not bodies:
        warn("nothing to reveal: this call's action had no `capture`")
    for body in bodies:
        if body.data is None:
            warn(_closed(body))
    if any(body.state == "altered" for body in bodies):
        raise click.exceptions.Exit(BROKEN)


def _closed(body: Body) -> str:
    return f"cannot reveal the {body.part} of entry {body.seq}: {_WHY_CLOSED[body.state]}"
