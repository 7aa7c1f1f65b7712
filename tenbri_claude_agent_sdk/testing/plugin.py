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

    What the application has told `init()` and `instrument_claude_agent_sdk()` about agents and
    actions stays in force, and whatever a test changes is put back.
    """
    import tenbri

    from .._patch import instrumented

    folder = tmp_path_factory.mktemp("tenbri")
    earlier = _default_or_none()
    with tenbri.init(folder / "stream", keys=folder / "keys") as log, instrumented():
        if earlier is not None:
            log.agent, log.approver, log.actions = earlier.agent, earlier.approver, earlier.actions
        log.agent = log.agent or "agent:test"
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
