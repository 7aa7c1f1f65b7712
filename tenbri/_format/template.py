"""Templates such as `stripe:{charge}`, filled from a tool's arguments."""

import re
from collections.abc import Mapping
from typing import Any

from tenbri.errors import InvalidRequestError

from .canonical import canonical_json

_PART = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")


class Template:
    """Text with `{argument}` or `{nested.argument}` in it. `{{` and `}}` are plain braces."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.literals = [""]
        """The text around the placeholders: one more than there are `names`."""
        self.names: list[str] = []
        end = 0
        for part in _PART.finditer(text):
            self.literals[-1] += text[end : part.start()]
            end = part.end()
            if part[0] in ("{{", "}}"):
                self.literals[-1] += part[0][0]
            elif part[1] is None:
                problem = "an unclosed '{'" if part[0] == "{" else "a '}' that closes nothing"
                raise InvalidRequestError(f"{text!r} has {problem}")
            elif not all(part[1].strip().split(".")):
                raise InvalidRequestError(f"{text!r}: {part[0]} does not name an argument")
            else:
                self.names.append(part[1].strip())
                self.literals.append("")
        self.literals[-1] += text[end:]

    def __repr__(self) -> str:
        return f"Template({self.text!r})"

    @property
    def has_placeholders(self) -> bool:
        return bool(self.names)

    def fill(self, arguments: Mapping[str, Any]) -> str:
        """Return the text for one call. Each placeholder needs a string, number or boolean."""
        filled = self.literals[0]
        for name, literal in zip(self.names, self.literals[1:], strict=True):
            filled += self._argument(name, arguments) + literal
        return filled

    def _argument(self, name: str, value: Any) -> str:
        for step in name.split("."):
            if not isinstance(value, Mapping) or step not in value:
                raise InvalidRequestError(f"{self.text!r}: no argument {name!r}")
            value = value[step]
        if isinstance(value, str):
            return value
        if isinstance(value, int) and not isinstance(value, bool):
            return str(value)  # an id beyond 2^53 keeps its digits
        if isinstance(value, (bool, float)):
            return canonical_json(value).decode()
        found = "null" if value is None else "an object" if isinstance(value, Mapping) else "a list"
        raise InvalidRequestError(f"{self.text!r}: no argument {name!r}: its value is {found}")
