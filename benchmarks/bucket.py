"""Both implementations on real MinIO, behind a proxy that adds 20 ms to each request."""

import os
import shutil
from itertools import count

from tests.support import servers
from tests.support.proxy import Proxy

from .bench import SIDES, compare, fresh, in_turn, row, run

ENTRIES = 2000


def bucket():
    if not (program := shutil.which("minio")):
        return row("a bucket: not measured, as minio is not on PATH", "", "", "")
    with servers.minio(program, fresh()) as port, Proxy(port) as proxy:
        servers.admin(port).create_bucket(Bucket="bench")
        urls = (f"s3://bench/{number}" for number in count())
        os.environ.update(servers.variables(proxy.port))
        streams = {side: next(urls) for side in SIDES}
        pins = {s: run(s, "intents", stream=streams[s], count=ENTRIES // 2)["pin"] for s in SIDES}

        proxy.delay = 0.02
        samples = in_turn(3, lambda side: run(side, "intents", stream=next(urls), count=50))
        compare("a bucket at 20 ms a request: an intent", *samples)
        samples = in_turn(1, lambda side: run(side, "verify", stream=streams[side], pin=pins[side]))
        compare(f"the same: `verify`, {ENTRIES:,} entries written one at a time", *samples)
        samples = in_turn(1, lambda side: run(side, "first_write", stream=streams[side]))
        compare("the same: `init()` and a first write", *samples)
