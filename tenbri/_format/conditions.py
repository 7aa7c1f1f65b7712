"""One comparison, such as `amount_eur > 100`: the grammar of `--where` and of `approval =`."""

import math
import operator
import re
from dataclasses import dataclass
from decimal import Decimal

from tenbri.errors import InvalidRequestError

from .patterns import fits

MAX_CONDITION = 2048

_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_CONDITION = re.compile(r"([\w.-]+)\s*(==?|!=|<=?|>=?)(.*)", re.DOTALL)
# With a leading zero it is an identifier: order 007 is not order 7.
_NUMBER = re.compile(r"[+-]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,4})?")
_MORE_THAN_A_VALUE = re.compile(r"""[<>="]|^'|&&|\|\||\s(?:and|or)\s""", re.IGNORECASE)
# As plain text these would match nothing, and an approval would silently not be demanded.
_MISTYPED = re.compile(r"(?:True|False)$|[!~\u2018-\u201e]")


@dataclass(frozen=True, slots=True)
class Condition:
    name: str
    operator: str
    value: str
    number: Decimal | None = None
    """Set if the value is a number, and then it compares as one."""
    is_pattern: bool = False
    text: str = ""
    """As it was written."""

    def __str__(self) -> str:
        return self.text

    def holds(self, found: str | None) -> bool | None:
        """Return None if that cannot be told: nothing was `found`, or it is not a number."""
        if found is None:
            return None
        if self.number is not None:
            if (number := as_number(found)) is None:
                return None
            if self.operator in _COMPARE:
                return bool(_COMPARE[self.operator](number, self.number))
            is_same = number == self.number
        elif self.operator in _COMPARE:
            return bool(_COMPARE[self.operator](found, self.value))
        else:
            is_same = fits(self.value, found) if self.is_pattern else found == self.value
        return is_same == (self.operator == "=")

    def selects(self, found: str | None) -> bool:
        """Say whether a filter lets `found` pass. Text that is no number differs from any."""
        verdict = self.holds(found)
        return found is not None and self.operator == "!=" if verdict is None else verdict


def parse_condition(given: object) -> Condition:
    """Parse `NAME OPERATOR VALUE`. A value in quotes is exact text, never a number or a pattern."""
    if not isinstance(given, str) or len(given) > MAX_CONDITION:
        raise InvalidRequestError(f"expected a comparison of up to {MAX_CONDITION} characters")
    text = given.strip()
    if not (parts := _CONDITION.fullmatch(text)) or not (value := parts[3].strip()):
        raise InvalidRequestError(
            f"{text!r} is not a comparison such as ticket=T-1 or 'amount_eur>500' "
            "(in a shell, < and > need quotes)"
        )
    name, sign = parts[1], parts[2].replace("==", "=")
    if len(value) > 1 and value[0] == value[-1] in "\"'" and value[0] not in value[1:-1]:
        return Condition(name, sign, value[1:-1], text=text)
    if _MORE_THAN_A_VALUE.search(value):
        raise InvalidRequestError(
            f"{text!r} is more than one comparison: if {value!r} is the value, put it in quotes"
        )
    if _MISTYPED.match(value):
        raise InvalidRequestError(
            f'{text!r}: write true or false, != for "is not", and straight quotes; '
            f"if {value!r} is the value, put it in quotes"
        )
    number = as_number(value)
    if number is None and sign in _COMPARE:
        raise InvalidRequestError(
            f"{text!r}: {value!r} is not a number such as 99.50; to compare text, put it in quotes"
        )
    return Condition(name, sign, value, number, "*" in value, text)


def as_number(text: str) -> Decimal | None:
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def nearest_float(text: str) -> float:
    """Return a float that keeps the order of numbers, though not every digit, or else NaN."""
    return float(text) if _NUMBER.fullmatch(text) else math.nan
