"""Every store passes the suite that users run on theirs, and the suite fails a wrong one."""

import re
from pathlib import Path

import pytest

import tenbri
from tenbri.testing import StoreContract

MANUAL = Path(__file__).parents[2] / "docs" / "storage.md"


@pytest.fixture
def documented():
    names = {}
    exec(re.search(r"```python\n(.*?class MemoryStore.*?)```", MANUAL.read_text(), re.S)[1], names)
    return names["MemoryStore"]


class TestDisk(StoreContract):
    @pytest.fixture
    def store(self, tmp_path):
        (tmp_path / "audit").mkdir()
        return tenbri.DiskStore(tmp_path / "audit")


class TestMinio(StoreContract):
    @pytest.fixture
    def store(self, bucket):
        return tenbri.BucketStore(bucket.url)


class TestTheManualsStore(StoreContract):
    @pytest.fixture
    def store(self, documented):
        return documented()


def test_the_suite_fails_a_store_that_overwrites(documented):
    class Careless(documented):
        def create(self, name, data):
            self.objects[name] = data
            return True

    with pytest.raises(AssertionError, match="8 rivals won"):
        StoreContract().test_one_of_many_creators_wins(Careless())


def test_init_takes_a_store(documented):
    store = documented()
    with tenbri.init(store) as log:
        intent = log.intent(principal="agent:a", action="refund")

    assert intent["durability"] == "local"
    assert intent["id"].encode() in store.objects["batches/000000000003.jsonl"]
    assert [call.status for call in log.calls()] == ["open"]


def test_what_is_not_a_store_is_refused():
    with pytest.raises(tenbri.InvalidRequestError, match="a path, a URL or a Store, not dict"):
        tenbri.init({})
