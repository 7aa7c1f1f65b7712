"""`tenbri serve`."""

import logging
from contextlib import ExitStack, closing

import click

from tenbri import _files
from tenbri._config import load_config
from tenbri._stream import open_stream

from .fleet import configured_store
from .options import keys_option, schema_option
from .output import say

_file = click.Path(exists=True, dir_okay=False)


@click.command("serve")
@click.argument("streams", nargs=-1, type=click.Path(), metavar="[STREAM]...")
@keys_option
@schema_option
@click.option(
    "--listen",
    "address",
    metavar="ADDRESS",
    default="127.0.0.1:7070",
    show_default=True,
    help="HOST:PORT, or unix:PATH. Any host but loopback needs --tls-cert.",
)
@click.option("--tls-cert", metavar="FILE", type=_file, help="The certificate chain, in PEM.")
@click.option("--tls-key", metavar="FILE", type=_file, help="Its private key, if not in that file.")
@click.option(
    "--lease",
    metavar="SECONDS",
    type=click.FloatRange(1, 3600),
    help="How long an agent may be silent before its open intents become unknown.  [default: 40]",
)
@click.option(
    "--abandon-after",
    metavar="SECONDS",
    type=click.FloatRange(1, 7 * 86_400),
    help="The same, for a conversation that Claude Code's hooks report.  [default: 3600]",
)
def command(
    streams: tuple[str, ...],
    keys: str | None,
    schema: str | None,
    address: str,
    tls_cert: str | None,
    tls_key: str | None,
    lease: float | None,
    abandon_after: float | None,
) -> None:
    """Hold the keys, and write the streams for agents that have only a token.

    Each stream is created if need be, and served under the last part of its location.
    """
    _files.check_can_write()
    from tenbri._hooks.receiver import SILENCE_SECONDS
    from tenbri._server.leases import LEASE_SECONDS  # --help need not load the server
    from tenbri._server.listener import listen
    from tenbri._server.run import name_streams, serve
    from tenbri._server.served import ServedStream

    logging.basicConfig(format="%(asctime)s %(message)s")
    config = load_config(keys=keys, schema=schema)
    stores = name_streams([*map(config.open_store, streams)] or [configured_store(config)])
    with ExitStack() as stack:
        listener = stack.enter_context(closing(listen(address, tls_cert, tls_key)))
        served = {}
        for name, store in stores.items():
            log = open_stream(
                store,
                keys=config.keys,
                create=True,
                settings=config.settings(),
                witnesses=config.witnesses,
            )
            served[name] = ServedStream(
                name,
                stack.enter_context(log),
                lease or LEASE_SECONDS,
                abandon_after or SILENCE_SECONDS,
            )

        def announce() -> None:
            for name, stream in served.items():
                log = stream.log
                say(f"serving {log.url} at {listener.url}/{name}, pin {log.fingerprint}")

        serve(served, listener, announce)
