"""`tenbri witness register`."""

import click

from tenbri._stream import Tenbri

from .evidence_options import json_option
from .options import one_stream
from .output import print_json, say


@click.group("witness")
def command() -> None:
    """Have independent witnesses cosign the stream's checkpoints."""


@command.command("register")
@one_stream(writes=True, is_witnessed=False)
@click.option("--new-key", is_flag=True, help="After a theft of keys: replace the checkpoint key.")
@json_option
def register(log: Tenbri, new_key: bool, as_json: bool) -> None:
    """Print what a witness's operator needs to register the stream. None of it is secret.

    The first time, this adds a key entry to the stream, so run it where the keys are.
    """
    key = log.checkpoint_key(new=new_key)
    if as_json:
        print_json([{"origin": log.id, "vkey": key}])
        return
    say(f"origin {log.id}")
    say(f"vkey {key}")
    say("")
    say("Send those two lines to each witness's operator. With litewitness, they run:")
    say(f"  witnessctl add-log -db DB -origin {log.id}")
    say(f"  witnessctl add-key -db DB -origin {log.id} -key {key}")
    say("Then list each witness's `url` and `key` under [[witnesses]] in tenbri.toml.")
