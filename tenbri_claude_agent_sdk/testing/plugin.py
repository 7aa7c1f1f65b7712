"""Pytest fixtures for testing an agent's record. Installing the package registers them."""

from collections.abc import Iterator
from dataclasses import replace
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
    from tenbri._config import load_config
    from tenbri._default import make_default
    from tenbri._stream import open_stream, settings_of

    from .._patch import instrumented

    folder = tmp_path_factory.mktemp("tenbri")
    earlier = _default_or_none()
    settings = settings_of(earlier) if earlier else load_config().settings()
    settings = replace(settings, agent=settings.agent or "agent:test", fail_open=False)
    log = open_stream(folder / "stream", keys=folder / "keys", create=True, settings=settings)
    with make_default(log), instrumented():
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
