"""Past the limits, a real process refuses with a code, and with little memory to spare."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tenbri

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")

HUGE = 16 << 30
# Each file's content, the size to which a hole extends it, and its code as an entry.
CONTENTS = {
    "a huge hole": (b"", HUGE, "too_large"),
    "no line feeds": (b"x" * (3 << 20), 0, "too_large"),
    "one long line": (b'"' + b"x" * (3 << 20) + b'"\n', 0, "too_large"),
    "only line feeds": (b"\n" * (3 << 20), 0, "bad_batch"),
    "short lines": (b"00\n" * (1 << 20), 0, "parse"),
    "deep arrays": (b"[" * 500_000 + b"]" * 500_000 + b"\n", 0, "parse"),
    "deep objects": (b'{"ext":' * 140_000 + b"\n", 0, "parse"),
    "a million digits": (b'{"seq":' + b"9" * 10**6 + b"}\n", 0, "integer_range"),
    "a long exponent": (b'{"ext":{"n":1e' + b"9" * 10**6 + b"}}\n", 0, "not_integer"),
    "a crowd of objects": (b"[" + b"{}," * 340_000 + b"]\n", 0, "parse"),
}
FILES = {
    "the first batch": "batches/000000000001.jsonl",
    "HEAD's batch": "batches/000000000003.jsonl",
    "the open batch": "batches/000000000004.jsonl",
    "HEAD": "HEAD",
    "the checkpoint": "checkpoints/000000000003.note",
}


def capped(job, path):
    script = Path(__file__).with_name("capped.py")
    # Each thread's malloc arena would reserve 64 MiB of the address space that is capped.
    env = {**os.environ, "MALLOC_ARENA_MAX": "1"}
    done = subprocess.run(
        [sys.executable, script, job, path], env=env, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_an_oversized_draft_is_refused_and_the_stream_goes_on():
    codes, entries = capped("write", "audit")

    assert codes == {
        **dict.fromkeys(["64 MiB of text", "32 MiB beyond ASCII", "a million items"], "too_large"),
        **dict.fromkeys(["one list 2^100 times", "text that grows when escaped"], "too_large"),
        "a million digits": "integer_range",
        **dict.fromkeys(["deep arrays", "deep objects", "a loop", "128 levels"], "parse"),
        **dict.fromkeys(["127 levels", "nearly 1 MiB"]),
    }
    assert entries == 5


def test_whatever_a_file_holds_reading_it_gives_a_code(log, tmp_path):
    log.append({"kind": "note"})
    log.close()
    # Without its snapshot a writer reads every batch.
    next(Path.home().glob(".config/tenbri/keys/*/snapshot")).unlink()
    expected = {}
    for what, (content, size, entry_code) in CONTENTS.items():
        source = tmp_path / what
        source.write_bytes(content)
        os.truncate(source, size or len(content))
        for where, name in FILES.items():
            stream = Path(shutil.copytree(log.url, tmp_path / "streams" / f"{what} in {where}"))
            (stream / name).unlink(missing_ok=True)
            os.link(source, stream / name)
            code = {"HEAD": "bad_head", "the checkpoint": "bad_checkpoint"}.get(where, entry_code)
            # Only `verify` reads checkpoints.
            expected[stream.name] = [code] * 2 + [None if where == "the checkpoint" else code] * 2

    try:
        assert capped("read", "streams") == expected
    finally:
        os.truncate(tmp_path / "a huge hole", 0)  # spare whatever copies the temporary files


@pytest.mark.parametrize("name", FILES.values())
def test_a_pipe_in_a_files_place_is_an_error_and_no_hang(log, name):
    log.append({"kind": "note"})
    log.close()
    Path(log.url, name).unlink(missing_ok=True)
    os.mkfifo(Path(log.url, name))

    with pytest.raises(tenbri.StoreUnavailableError, match=name):
        log.verify()
