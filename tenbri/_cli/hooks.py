"""`tenbri hooks`."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from tenbri._format.values import Json
from tenbri._format.wire import HookRights
from tenbri._hooks import diagnosis, scopes, settings
from tenbri._hooks.settings import HookRoute
from tenbri._stores.bearer import TOKEN
from tenbri._stores.signer_address import SignerAddress
from tenbri._stores.signer_client import SignerClient
from tenbri.errors import InvalidRequestError, TenbriError

from .output import BROKEN, say, warn

_scope_option = click.option(
    "--scope",
    type=click.Choice(scopes.SCOPES),
    help="Whose settings: this folder's (project; local is not shared through git), yours on this "
    "machine (user), or everyone's on this machine (managed).  [default: project]",
)


@click.group("hooks")
def command() -> None:
    """Record Claude Code, or a TypeScript agent, through a signer."""


@command.command()
@click.argument("url")
@_scope_option
@click.option("--print", "only_print", is_flag=True, help="Print the settings, and write no file.")
@click.option(
    "--curl",
    is_flag=True,
    help="Reach the signer with curl, which works with the sandbox on. This is the default where "
    "the sandbox is on, for a Unix socket or a private address, and for an older Claude Code.",
)
@click.option(
    "--no-telemetry", is_flag=True, help="Do not have the answers at the prompt recorded."
)
def install(url: str, scope: str | None, only_print: bool, curl: bool, no_telemetry: bool) -> None:
    """Add hooks to Claude Code's settings that record each call at the signer's URL."""
    address = SignerAddress.parse(url)
    route = HookRoute(
        f"{address.http_url}/hooks", curl or address.socket is not None, address.socket
    )
    if only_print:
        if scope is not None:
            raise click.UsageError("give --scope or --print, not both")
        if not route.by_curl and (why := diagnosis.out_of_http_reach(route)):
            warn(f"using curl, because {why}")
            route = route._replace(by_curl=True)
        click.echo(json.dumps(settings.with_hooks({}, route, telemetry=False), indent=2))
        return
    scope, found = scope or "project", scopes.read_all()
    path = scopes.file_of(scope)
    before = scopes.read(path)
    if not route.by_curl and (why := diagnosis.needs_curl(found, route)):
        say(f"using curl, because {why}")
        route = route._replace(by_curl=True)
    without = "you gave --no-telemetry" if no_telemetry else _no_telemetry(scope, route, found)
    try:
        after = settings.with_hooks(before, route, telemetry=without is None)
    except InvalidRequestError as error:
        raise InvalidRequestError(f"{path}: {error}") from None
    # The user may have added hooks after ours since, and their order is theirs to keep.
    is_whole = settings.routes_in(before) == settings.routes_in(after)
    is_same = is_whole and {**before, "hooks": None} == {**after, "hooks": None}
    _save(path, before, before if is_same else after, "installed in", "already installed in")
    if without is not None:
        say(f"a person's Yes or No is not recorded, because {without}")
    say(f"set {TOKEN}, then run `tenbri hooks check`")


@command.command()
@_scope_option
def uninstall(scope: str | None) -> None:
    """Take out of Claude Code's settings what `install` added."""
    path = scopes.file_of(scope or "project")
    before = scopes.read(path)
    _save(path, before, settings.without_hooks(before), "removed from", "not installed in")
    with suppress(TenbriError):  # `check` says what is wrong
        for other in dict.fromkeys(each for each, *_ in diagnosis.installed(scopes.read_all())):
            warn(f"the {other} settings still have the hooks: uninstall with --scope {other}")


@command.command()
def check() -> None:
    """Say whether Claude Code, started in this folder, is recorded. Exit with 1 if it is not."""
    try:
        found = scopes.read_all()
        faults = [*diagnosis.faults(found), *_ask_signers(found)]
    except InvalidRequestError as error:  # Claude Code passes over a file that it cannot parse
        faults = [str(error)]
    for fault in dict.fromkeys(faults):
        say(f"not recording: {fault}", "red")
    if faults:
        sys.exit(BROKEN)
    say("recording", "green")
    if not any(scope == "managed" for scope, *_ in diagnosis.installed(found)):
        warn("the user can switch these hooks off: only managed settings bind them")


def _ask_signers(found: diagnosis.Found) -> Iterator[str]:
    token, installed = diagnosis.token_in(found), diagnosis.installed(found)
    if installed and token is None:
        yield f"{TOKEN} is not set, so every tool is blocked"
        return
    has_telemetry = any(settings.has_our_telemetry(each) for *_, each in found)
    for _, path, route, _ in installed:
        if has_telemetry and (leak := diagnosis.telemetry_leak(found, route)):
            warn(f"{leak}: install again, and replace the token")
        address = SignerAddress.of_http_url(route.endpoint.removesuffix("/hooks"), route.socket)
        try:
            rights = SignerClient(address.url, token).ask("/hooks", HookRights, timeout=10)
        except TenbriError as error:
            yield f"every tool is blocked: {error}"
            continue
        say(f"{path} sends calls to {address.url}, as {rights.principal}")
        if not has_telemetry:
            say("a person's Yes or No is recorded only if you send telemetry there yourself")
        elif rights.person is None:
            say("a person's Yes or No is not recorded: the token has no single --approver")
        else:
            say(f"a Yes or No at the prompt is recorded as that of {rights.person}")


def _no_telemetry(scope: str, route: HookRoute, found: diagnosis.Found) -> str | None:
    """Return why Claude Code's telemetry is not to be pointed at the signer."""
    if scope in ("project", "local"):
        return "Claude Code takes no telemetry settings from a project: use --scope user"
    if route.socket is not None:
        return "Claude Code cannot send telemetry to a Unix socket"
    places = [(str(path), each) for _, path, each in found]
    for place, each in [*places, ("the environment", {"env": dict(os.environ)})]:
        if name := settings.other_exporter(each):
            return f"{place} sets {name}, and an exporter is never replaced"
    return diagnosis.telemetry_leak(found, route)


def _save(path: Path, before: Json, after: Json, done: str, not_done: str) -> None:
    if after != before:
        scopes.write(path, after)
    say(f"hooks {done if after != before else not_done} {path}")
