import os
import random
import re
import shutil
from pathlib import Path

from ..format.busy import busy
from ..format.cases import CASES, verdict
from ..format.test_frozen import ENTRIES, FROZEN, PIN
from .damage import damage
from .differences import DIFFERENCES, RAISES, peer_verdict

ROUNDS = int(os.environ.get("TENBRI_TEST_DAMAGE_ROUNDS", 400))
# A stream need not have a checkpoint, and a key may sign one twice.
HARMLESS = {(".note", "delete"), (".note", "repeat_line")}
HUGE_NUMBER = re.compile(rb"[:,\[]-?(?:[0-9]{19}|[0-9.]+e[0-9]{3})")


def test_the_peer_gives_each_forged_stream_the_same_verdict_but_for_those_listed(peer, tmp_path):
    differences = {}
    for number, (name, case) in enumerate(CASES.items()):
        path = tmp_path / str(number)
        if (theirs := peer_verdict(peer, path, case.write(path))) != case.expected:
            differences[name] = theirs

    assert differences == DIFFERENCES


def test_the_peer_verifies_the_frozen_stream(peer, tmp_path):
    assert peer_verdict(peer, shutil.copytree(FROZEN / "stream", tmp_path / "s"), PIN) == ENTRIES


def test_after_random_damage_both_name_the_same_entry_and_code(peer, tmp_path):
    forge, codes = busy(), set()
    path = forge.write(tmp_path)
    good = {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}
    for seed in range(ROUNDS):
        file, way = damage(path, random.Random(seed))
        ours, theirs = verdict(path, forge.pin), peer_verdict(peer, path, forge.pin)

        assert verdict(path, forge.pin, quick=True) == ours, (seed, file.name, way)
        assert ours == theirs or is_listed(file, ours, theirs), (seed, file.name, way, ours, theirs)
        if isinstance(ours, tuple):
            codes.add(ours[1])
        elif (file.suffix, way) not in HARMLESS:
            assert file.read_bytes() == good[file], (seed, file.name, way)
        file.write_bytes(good[file])

    assert codes >= {"parse", "invalid_field", "bad_signature", "bad_batch", "bad_checkpoint"}


def is_listed(file: Path, ours, theirs):
    if theirs == RAISES:
        return file.name == "HEAD" and ours[1] == "bad_head"
    return (
        ours[0] == theirs[0]
        and (ours[1], theirs[1]) in {("integer_range", "not_integer"), ("not_integer", "parse")}
        and HUGE_NUMBER.search(file.read_bytes())
    )
