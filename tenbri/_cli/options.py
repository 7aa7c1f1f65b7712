"""Arguments that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from tenbri._config import load_config
from tenbri._stream import Tenbri
from tenbri._views.filters import STATUSES, Filters, parse_filters

from .fleet import Fleet, configured_store

Command = Callable[..., Any]

keys_option = click.option(
    "--keys", metavar="DIR", type=click.Path(), help="The keys directory. [TENBRI_KEYS]"
)
schema_option = click.option(
    "--schema", metavar="FILE", type=click.Path(), help="The tenbri.toml to use. [TENBRI_SCHEMA]"
)
key_option = click.option("--key", metavar="PIN", help="The stream's fingerprint, sha256:...")
stream_argument = click.argument("stream", required=False, type=click.Path())
output_option = click.option(
    "--format",
    "output",
    type=click.Choice(["table", "jsonl"]),
    help="The default is a table on a terminal, and JSON lines in a pipe.",
)
# For `COMMAND [STREAM] SEQ|ID`: a lone word is the entry.
stream_before_entry = click.argument("stream", nargs=-1, type=click.Path(), metavar="[STREAM]")


def one_stream(
    *,
    writes: bool = False,
    is_witnessed: bool = True,
    argument: Callable[[Command], Command] = stream_argument,
) -> Callable[[Command], Command]:
    """Add STREAM, --key, --keys and --schema, and pass the opened stream as `log`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(
            stream: Any, key: str | None, keys: str | None, schema: str | None, **rest: Any
        ) -> Any:
            if isinstance(stream, tuple):
                if len(stream) > 1:
                    raise click.UsageError("this command takes one stream")
                stream = stream[0] if stream else None
            config = load_config(stream=stream, keys=keys, schema=schema)
            store = configured_store(config)
            witnesses = config.witnesses if is_witnessed else ()
            with Tenbri.open(
                store, keys=config.keys, key=key, read_only=not writes, witnesses=witnesses
            ) as log:
                return command(log=log, **rest)

        return _all(run, argument, key_option, keys_option, schema_option)

    return decorate


def pinned_streams(command: Command) -> Command:
    """Add STREAM..., --key and --pins."""
    return _all(
        command,
        click.argument("streams", nargs=-1, type=click.Path(), metavar="[STREAM]..."),
        click.option("--key", metavar="PIN", multiple=True, help="A fingerprint. Repeatable."),
        click.option(
            "--pins", metavar="FILE", type=click.Path(), help="Lines of [LOCATION] FINGERPRINT."
        ),
    )


def many_streams(command: Command) -> Command:
    """Add STREAM..., --key, --pins, --keys and --schema, and pass them on as a `fleet`."""

    @wraps(command)
    def run(
        streams: tuple[str, ...],
        key: tuple[str, ...],
        pins: str | None,
        keys: str | None,
        schema: str | None,
        **rest: Any,
    ) -> Any:
        return command(
            fleet=Fleet(load_config(keys=keys, schema=schema), streams, key, pins), **rest
        )

    return _all(run, pinned_streams, keys_option, schema_option)


def with_filters(command: Command) -> Command:
    """Add the filters, and pass them on as `filters`, keywords for `query()` or `calls()`."""

    @wraps(command)
    def run(**arguments: Any) -> Any:
        filters = {name: arguments.pop(name) for name in Filters.__struct_fields__}
        parse_filters(filters)  # a mistake shows before any stream is read
        return command(filters=filters, **arguments)

    option = click.option
    return _all(
        run,
        option("--action", help="The action's type. * matches anything."),
        option("--target", help="The action's target. * matches anything."),
        option("--principal", metavar="KIND:ID", help="Who acted, such as agent:support."),
        option("--subject", help="The data subject's handle."),
        click.option(
            "--input", "inputs", metavar="REF[@V]", multiple=True, help="An input or the rule."
        ),
        option("--rule", metavar="REF[@V]", help="The rule that allowed it."),
        option("--approver", metavar="KIND:ID", help="Who approved it, such as person:alice."),
        option("--status", type=click.Choice(STATUSES)),
        option("--session", help="The Claude session's id."),
        option("--trace", help="The OpenTelemetry trace id."),
        option("--since", metavar="WHEN", help="A date, a time (UTC) or an age such as 2h."),
        option("--until", metavar="WHEN", help="Likewise. A date includes its whole day."),
        click.option("--unapproved", is_flag=True, help="Calls that nobody approved or refused."),
        click.option(
            "--where",
            metavar="NAME=VALUE",
            multiple=True,
            help="A column, context or a recorded argument, with =, !=, <, <=, > or >=: "
            "ticket=T-1, 'amount_eur>500'. Repeatable.",
        ),
        option(
            "--after",
            "after_seq",
            metavar="SEQ",
            type=click.IntRange(0),
            help="Past this seq or cursor.",
        ),
        option("--limit", metavar="N", type=click.IntRange(0), help="The first N rows only."),
    )


def _all(command: Command, *decorators: Callable[[Command], Command]) -> Command:
    for decorator in reversed(decorators):
        command = decorator(command)
    return command
