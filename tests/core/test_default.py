"""`init()`, `default()` and `agent()`."""

import json
import subprocess
import sys

import pytest

import tenbri


def test_there_is_no_default_before_init():
    with pytest.raises(tenbri.InvalidRequestError, match=r"not initialized: call tenbri\.init\(\)"):
        tenbri.default()


def test_init_needs_a_stream():
    with pytest.raises(tenbri.InvalidRequestError, match=r"no stream: .* set TENBRI_STREAM"):
        tenbri.init()


def test_a_block_restores_the_default_before_it():
    outer = tenbri.init("outer")

    with tenbri.init("inner") as inner:
        assert tenbri.default() is inner

    assert tenbri.default() is outer
    assert outer.append({"kind": "note"})["seq"] == 3


@pytest.mark.parametrize(
    "mistake",
    [
        {"stream": "other", "agent": "support"},
        {"stream": "other", "fail_open": "false"},
        {"stream": "other", "schema": "missing.toml"},
        {"stream": "other", "keys": "other/keys"},
        {"stream": "other", "key": "sha256:" + "0" * 64},
        {"stream": "ftp://host/other"},
        {"stream": "audit", "key": "sha256:" + "0" * 64},
    ],
)
def test_a_failed_init_leaves_the_default_alone(mistake, tmp_path):
    working = tenbri.init("audit")

    with pytest.raises(tenbri.TenbriError):
        tenbri.init(**mistake)

    assert tenbri.default() is working
    assert working.append({"kind": "note"})["seq"] == 3
    assert not (tmp_path / "other").exists()


def test_agent_scopes_nest():
    with tenbri.agent("agent:outer"):
        with tenbri.agent("agent:inner"):
            assert tenbri.current_agent() == "agent:inner"
        assert tenbri.current_agent() == "agent:outer"
    assert tenbri.current_agent() is None


def test_exit_stores_and_seals_what_was_queued(tmp_path):
    program = (
        "import tenbri; log = tenbri.init('audit'); [log.submit({'kind': 'note'}) for _ in 'abc']"
    )

    subprocess.run([sys.executable, "-c", program], check=True)

    assert json.loads((tmp_path / "audit/HEAD").read_text())["seq"] == 5
    assert (tmp_path / "audit/checkpoints/000000000005.note").exists()


def test_instrumenting_names_the_module_that_is_missing():
    program = (
        "import sys, tenbri; sys.modules['claude_agent_sdk'] = None\n"
        "tenbri.instrument_claude_agent_sdk()"
    )

    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert "ImportError: instrumenting needs the module claude_agent_sdk" in done.stderr
