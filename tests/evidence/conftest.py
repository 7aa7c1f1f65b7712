import asyncio
from contextlib import suppress

import pytest

import tenbri

from .authority import Authority
from .streams import ProtocolOnly


@pytest.fixture(scope="session")
def _authority(tmp_path_factory):
    with Authority(tmp_path_factory.mktemp("tsa")) as running:
        yield running


@pytest.fixture
def tsa(_authority):
    _authority.answer = None
    return _authority


@pytest.fixture(scope="session")
def played(tmp_path_factory):
    from .sessions import play  # the SDK is slow to import

    return asyncio.run(play(tmp_path_factory.mktemp("played")))


@pytest.fixture(params=["disk", "bucket"])
def opener(request, tmp_path):
    """Opens the one stream at `./audit` again and again, as a directory or as any other store."""
    opened = []

    def open_stream(**options):
        path = tmp_path / "audit"
        store = path if request.param == "disk" else ProtocolOnly(path)
        opened.append(tenbri.Tenbri.open(store, create=not opened, timeout=60, **options))
        return opened[-1]

    yield open_stream
    for log in opened:
        with suppress(tenbri.StreamBrokenError):  # the test broke it on purpose
            log.close()
