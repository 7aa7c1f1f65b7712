"""The uses of each call id that a session has heard of.

An id does not always name one call. Some gateways give every call of a turn the same id, or
start again from `call_0` in each turn and each conversation. So each use of an id is kept apart,
with the signals that have come for it. A use outlives its call, so that a late signal is not
taken for a new call.
"""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass

from .call import OpenCall
from .life import Ending

MAX_IDS = 10_000
"""How many ids are remembered, besides those of open calls."""
_MAX_FINISHED = 16
"""How many finished uses of one id are remembered."""


@dataclass(eq=False, slots=True)
class Use:
    tool: str
    call: OpenCall | None
    """None once it has ended, or if its tool is not recorded."""
    nested: bool
    """A subagent made it."""
    marks: frozenset[int] = frozenset()
    """Hashes of its input's values, to tell it from another use of its id."""
    ending: Ending | None = None
    place: str | None = None
    """The subagent, or else the conversation, that a hook has named for it."""
    prompt: str | None = None
    request: tuple[object, object, object] | None = None
    """Of the message in which the model asked for it: the parent call, the reply and the frame."""
    announced: bool = False
    """The hook that fires once before each call has seen it."""
    withheld: bool = False
    """We kept it from its in-process tool, which the CLI reports as a failure."""
    returned: bool | None = None
    """Whether it returned or failed, once a hook has said."""
    answered: bool = False
    """The model has been given its result."""
    listed: bool = False
    """The hook that lists a turn's calls has named it."""
    past: bool = False
    """Its agent has moved on to a later turn."""


class Uses:
    def __init__(self) -> None:
        self._by_id: OrderedDict[str, list[Use]] = OrderedDict()

    def of(self, use_id: object) -> Sequence[Use]:
        """Return the uses of an id, oldest first."""
        return self._by_id.get(use_id, ()) if isinstance(use_id, str) else ()

    def add(self, use_id: str, use: Use) -> None:
        uses = self._by_id.setdefault(use_id, [])
        finished = [each for each in uses if each.call is None and (each.listed or each.past)]
        for each in finished[:-_MAX_FINISHED]:
            uses.remove(each)
        uses.append(use)
        self._by_id.move_to_end(use_id)
        if len(self._by_id) > MAX_IDS:
            ended = (id for id, all in self._by_id.items() if not any(use.call for use in all))
            self._by_id.pop(next(ended, ""), None)

    def close(self, call: OpenCall, ending: Ending) -> None:
        for use in self.of(call.id):
            if use.call is call:
                use.call, use.ending = None, ending
