"""Holding entries against the action schemas of `tenbri.toml`."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from .approvals import Judgement, judge
from .conditions import Condition
from .entry import entry_hash
from .facts import UNRECORDED, Facts, own, unrecorded_in
from .patterns import fits
from .schema import ActionSchema, FieldRule, Schema
from .template import Template
from .values import Json

_TYPES = {str: "string", int: "integer", bool: "boolean", dict: "object", list: "array"}
_QUOTED = 120
_TURN = "claude.turn"

_Problem = tuple[str, str]
"""A dotted path in the entry, and what is wrong there."""


@dataclass(frozen=True, slots=True)
class Violation:
    """`message` may quote the entry. A `warning` does not make the entry break its schema."""

    seq: int
    action: str
    path: str
    message: str
    warning: bool = False


class _Approval(NamedTuple):
    """What a call needs and has by way of approval."""

    is_needed: bool
    why: str
    """What to add to a message, if it is needed only under a condition."""
    judgement: Judgement


class Checker:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._find_action = lru_cache(1024)(schema.find)

    def violations(self, story: Sequence[Json]) -> list[Violation]:
        """Check the valid entries of one call, the first one first, or an entry that is of none."""
        first = story[0]
        if calls := unrecorded_in(first):
            message = f"{calls} of the calls before it ran unrecorded, and could not be checked"
            return [Violation(first["seq"], UNRECORDED, "action.target", message, True)]
        given = {entry_hash(entry): entry for entry in story[1:] if entry["kind"] == "approval"}
        judgement = judge(story, given)
        return [found for entry in story for found in self._of_entry(entry, first, judgement)]

    def _of_entry(self, entry: Json, first: Json, judgement: Judgement) -> list[Violation]:
        kind = entry.get("phase") or entry["kind"]
        name = _find(entry, "action.type")
        if name is None or kind == "key" or (kind == "note" and name.startswith("tenbri.")):
            return []
        if kind == "note" and name == _TURN:
            return []
        action = self._find_action(name)
        approval = _Approval(*_demand(action.approval if action else False, first), judgement)
        if kind == "reconcile":
            # It repeats its intent, and its writer never learned whether the tool started.
            if not approval.is_needed or judgement.approvals:
                return []
            message = "none recorded, and the call may have run" + approval.why
            problems, warning = [("approval", message)], True
        elif action is None:
            problems = [("action.type", "no schema for this action")]
            warning = self._schema.unknown_actions == "warn"
        else:
            problems, warning = list(_problems(action, entry, kind, approval)), False
        return [Violation(entry["seq"], name, path, text, warning) for path, text in problems]


def _demand(rule: bool | Condition, first: Json) -> tuple[bool, str]:
    """If a condition cannot be told, approval is needed: a model could write "500 EUR"."""
    if isinstance(rule, bool):
        return rule, ""
    found = Facts.of(first.get("ext")).get(rule.name)
    verdict = rule.holds(found)
    told = "was not recorded" if found is None else f"is {_quote(found)}"
    told += ", not a number" * (verdict is None and found is not None)
    return verdict is not False, f" (needed if {rule}, and {rule.name} {told})"


def matches(template: Template, text: str) -> bool:
    """Say whether `text` fits, each placeholder and `*` standing for any text at all."""
    return fits("*".join(template.literals), text)


def _problems(
    action: ActionSchema, entry: Json, kind: str, approval: _Approval
) -> Iterator[_Problem]:
    yield from _fits("action.target", action.target, entry)
    yield from _fits("subject", action.subject, entry)
    if kind == "approval":
        return  # the other rules describe the agent's entries, not the approver's
    begins = not entry.get("intent")  # an intent, a note, or an outcome ingested without an intent
    if begins:
        yield from _grounds(action, entry)
    if kind == "intent" and action.durability not in (None, entry.get("durability")):
        yield "durability", _expected(_quote(action.durability), entry.get("durability"))
    ran = kind == "outcome" and _may_have_run(entry)
    _, cites, objections = approval.judgement
    if entry["seq"] in objections and kind != "note":
        yield "approval", f"the approval that it cites {objections[entry['seq']]}"
    elif approval.is_needed and ran and not cites:
        verb = "may have run" if entry["status"] == "unknown" else "ran"
        yield "approval", f"the call {verb}, and cites no approval{approval.why}"
    due = {"status": kind == "outcome", "intent": kind == "outcome"}
    due["approval"] = ran and (bool(entry.get("approval")) or not cites)
    if isinstance(action.approval, Condition):
        due["approval"] &= approval.is_needed
    for path, rule in action.fields.items():
        value = _find(entry, path)
        if value is not None:
            yield from ((path, problem) for problem in _field(rule, value))
        elif rule.required and due.get(path.partition(".")[0], begins):
            yield path, "required, and missing"


def _may_have_run(outcome: Json) -> bool:
    if outcome["status"] == "unknown":
        return own(outcome.get("ext")).get("reason") != "not_started"
    return bool(outcome["status"] != "refused")


def _fits(path: str, template: Template | None, entry: Json) -> Iterator[_Problem]:
    if template is not None:
        value = _find(entry, path)
        if value is None or not matches(template, value):
            yield path, _expected(_quote(template.text), value)


def _grounds(action: ActionSchema, entry: Json) -> Iterator[_Problem]:
    """What the call was decided on: its rule and its inputs."""
    rule = "{ref}@{version}".format_map(entry["rule"]) if entry.get("rule") else None
    if action.policy not in (None, rule):
        yield "rule", _expected(_quote(action.policy), rule)
    elif action.rule and rule is None:
        yield "rule", "required, and missing"
    for ref in action.inputs:
        if all(item["ref"] != ref for item in entry.get("inputs") or ()):
            yield "inputs", f"no input has the ref {_quote(ref)}"


def _field(rule: FieldRule, value: Any) -> Iterator[str]:
    if rule.type not in (None, _TYPES[type(value)]):
        yield _expected(f"type {rule.type}", value)
        return
    # To Python, True is 1.
    if rule.allowed is not None and not any(
        type(choice) is type(value) and choice == value for choice in rule.allowed
    ):
        yield _expected(f"one of {_quote(rule.allowed)}", value)
    if rule.pattern is not None and not (isinstance(value, str) and rule.pattern.fullmatch(value)):
        yield _expected(f"a string that matches /{rule.pattern.pattern}/", value)


def _find(value: Any, path: str) -> Any:
    """Return what is at a dotted path, in which a number picks from an array, or None."""
    for step in path.split("."):
        if isinstance(value, list):
            value = next((item for at, item in enumerate(value) if str(at) == step), None)
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def _expected(wanted: str, found: object) -> str:
    return f"expected {wanted}, found {'nothing' if found is None else _quote(found)}"


def _quote(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= _QUOTED else text[: _QUOTED - 1] + "…"
