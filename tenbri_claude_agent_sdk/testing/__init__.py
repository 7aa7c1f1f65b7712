"""Run an agent on the real SDK and CLI with no model, no key and no network."""

from ._model import ScriptedModel
from ._script import ToolCall

__all__ = ["ScriptedModel", "ToolCall"]
