"""The part of Tenbri that attaches to the Claude Agent SDK.

`instrument()` covers all sessions of the process, and `TenbriHooks` only those that you choose.
Either one holds a tool back until its intent is stored, and keeps tools away from the record.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tenbri import entry_hash
    from tenbri._calls.approvers import name_approver, name_refuser
    from tenbri._claude.targets import default_describe

    from ._patch import instrument, uninstrument
    from ._tenbri_hooks import TenbriHooks

__all__ = [
    "TenbriHooks",
    "default_describe",
    "entry_hash",
    "instrument",
    "name_approver",
    "name_refuser",
    "uninstrument",
]

# Loaded on first use: pytest imports this package for its plugin, and the SDK is slow to import.
_HOMES = {
    "TenbriHooks": "._tenbri_hooks",
    "default_describe": "tenbri._claude.targets",
    "entry_hash": "tenbri",
    "instrument": "._patch",
    "name_approver": "tenbri._calls.approvers",
    "name_refuser": "tenbri._calls.approvers",
    "uninstrument": "._patch",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
