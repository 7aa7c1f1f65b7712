"""Pytest fixtures for testing an agent's record. Installing the package registers them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from tenbri import Tenbri

    from ._model import ScriptedModel


@pytest.fixture
def tenbri_log(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Tenbri]:
    """A temporary stream and keys, as the default stream, with every session recorded on it.

    The agent is `TENBRI_AGENT`, else `agent:test`. Options that the application has given
    `instrument_claude_agent_sdk()` stay in force, and whatever a test changes is put back.
    """
    import os

    import tenbri

    from .._patch import instrumented

    folder = tmp_path_factory.mktemp("tenbri")
    default = _default_or_none()
    agent = (default and default.agent) or os.environ.get("TENBRI_AGENT") or "agent:test"
    with tenbri.init(folder / "stream", keys=folder / "keys", agent=agent) as log, instrumented():
        yield log


@pytest.fixture
def scripted_model() -> Iterator[ScriptedModel]:
    """A model on loopback for the real CLI. Give it a `script()`, and run with its `options()`."""
    from ._model import ScriptedModel

    with ScriptedModel() as model:
        yield model


def _default_or_none() -> Tenbri | None:
    import tenbri

    try:
        return tenbri.default()
    except tenbri.InvalidRequestError:
        return None
