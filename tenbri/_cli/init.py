"""`tenbri init`."""

import click

from tenbri._config import load_config
from tenbri._keys.directory import KeysDirectory
from tenbri._log.write.genesis import start_afresh
from tenbri._stores.location import holds_stream
from tenbri._stream import open_stream

from .fleet import configured_store
from .options import keys_option, schema_option, stream_argument
from .output import say

_LOCK_SECONDS = 10.0


@click.command("init")
@stream_argument
@keys_option
@schema_option
@click.option(
    "--fresh", is_flag=True, help="Set the stream here aside, and begin one that links to its end."
)
@click.option("--follows", metavar="OLD", help="Begin a stream that links to the end of OLD.")
def command(
    stream: str | None, keys: str | None, schema: str | None, fresh: bool, follows: str | None
) -> None:
    """Create a stream and its keys, and print its pin."""
    config = load_config(stream=stream, keys=keys, schema=schema)
    store, home = configured_store(config), KeysDirectory(config.keys)
    if fresh and follows:
        raise click.UsageError("give --fresh or --follows, not both")
    if fresh or follows:
        if store.durability == "local":
            home.check_apart_from(store.url)
        start_afresh(store, config.open_store(follows) if follows else store, home, _LOCK_SECONDS)
    is_new = fresh or follows or not holds_stream(store)
    # It is also how people look up a pin, and an entry added to a backup would fork the stream.
    with open_stream(store, keys=home.path, create=True, is_idle=not is_new) as log:
        say(f"{'created' if is_new else 'found'} stream {log.id} at {log.url}")
        say(f"keys: {log.keys_folder}" if log.writable else f"read-only: no keys in {home.path}")
        say(f"pin this: {log.fingerprint}")
