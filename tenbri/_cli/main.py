"""The entry point: finds the subcommand, and runs it."""

import io
import sys
from collections import Counter
from importlib import import_module
from typing import Any

import click

from tenbri.errors import InvalidRequestError

from .exits import exit_codes

# Each is `command` in the module of that name, imported only when it is run.
_COMMANDS = (
    "init",
    "verify",
    "calls",
    "sessions",
    "show",
    "query",
    "tail",
    "watch",
    "schema",
    "export",
    "report",
    "checkpoint",
    "witness",
    "receipt",
    "sample",
    "crosscheck",
    "confirm",
    "erase",
    "prune",
    "keys",
    "serve",
    "token",
    "hooks",
)


class _Main(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"tenbri._cli.{cmd_name}").command if cmd_name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Wrap a long summary, where click would cut it short."""
        found = {name: self.get_command(ctx, name) for name in _COMMANDS}
        with formatter.section("Commands"):
            formatter.write_dl([(n, c.get_short_help_str(200)) for n, c in found.items() if c])

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            _check_no_repeats(click.Context(command, ctx, name), rest)
        return name, command, rest

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with exit_codes():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with exit_codes():
            if sys.stdout is None:
                raise InvalidRequestError("standard output is closed")
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(errors="backslashreplace")
            return super().invoke(ctx)


def _check_no_repeats(ctx: click.Context, args: list[str]) -> None:
    """Click would keep an option's last value, and quietly leave out the others."""
    command = ctx.command
    _, rest, given = command.make_parser(ctx).parse_args(list(args))
    for option, times in Counter(given).items():
        if (
            times > 1
            and isinstance(option, click.Option)
            and not (option.multiple or option.is_flag)
        ):
            raise click.UsageError(f"{option.opts[0]} can be given only once", ctx)
    if isinstance(command, click.Group) and rest and (inner := command.get_command(ctx, rest[0])):
        _check_no_repeats(click.Context(inner, ctx, rest[0]), rest[1:])


@click.group("tenbri", cls=_Main, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tenbri-claude-agent-sdk", prog_name="tenbri")
def main() -> None:
    """Read and verify the signed record of an agent's tool calls.

    STREAM is a directory, s3://bucket/prefix, r2://bucket/prefix or a signer's URL. Left out, it
    comes from TENBRI_STREAM or tenbri.toml.

    Exit codes: 0 good, 1 broken, 2 usage or I/O, 3 consistent but not pinned.
    """
