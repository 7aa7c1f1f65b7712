"""The entry point: finds the subcommand, and turns errors into a message and an exit code."""

from __future__ import annotations

import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from tenbri.errors import StreamBrokenError, TenbriError

from .output import BROKEN, USAGE, warn

# Each is `command` in the module of that name, imported only when it is run.
_COMMANDS = (
    "init",
    "verify",
    "calls",
    "show",
    "query",
    "tail",
    "schema",
    "export",
    "report",
    "checkpoint",
    "receipt",
    "crosscheck",
    "confirm",
    "erase",
    "keys",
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

    def invoke(self, ctx: click.Context) -> Any:
        if sys.stdout is None:
            warn("standard output is closed")
            ctx.exit(USAGE)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            _drop_output()
            ctx.exit(141)  # as if by SIGPIPE: the verdict was not reached, so it is not 0
        except KeyboardInterrupt:
            ctx.exit(130)
        except TenbriError as error:
            warn(str(error))
            ctx.exit(BROKEN if isinstance(error, StreamBrokenError) else USAGE)
        except OSError as error:
            _drop_output()
            warn(f"{error.filename or 'input or output'}: {error.strerror or error}")
            ctx.exit(USAGE)


def _drop_output() -> None:
    """Leave the interpreter nothing to fail to flush on its way out."""
    if sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


@click.group("tenbri", cls=_Main, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tenbri-claude-agent-sdk", prog_name="tenbri")
def main() -> None:
    """Read and verify the signed record of an agent's tool calls.

    STREAM is a directory, s3://bucket/prefix or r2://bucket/prefix. Left out, it comes from
    TENBRI_STREAM or tenbri.toml.

    Exit codes: 0 good, 1 broken, 2 usage or I/O, 3 consistent but not pinned.
    """
