"""The permission verdicts in a batch of Claude Code's telemetry (OTLP logs, as JSON). Pure.

Nothing else in a batch is kept.
"""

from typing import NamedTuple

import msgspec

from tenbri.errors import InvalidRequestError


class PermissionVerdict(NamedTuple):
    conversation: str
    use_id: str
    allows: bool
    source: str

    @property
    def is_by_person(self) -> bool:
        yes, no = ("user_temporary", "user_permanent"), ("user_reject",)
        return self.source in (yes if self.allows else no)


class _Text(msgspec.Struct, rename="camel"):
    string_value: str = ""


class _Attribute(msgspec.Struct):
    key: str = ""
    value: _Text = msgspec.field(default_factory=_Text)


class _LogRecord(msgspec.Struct):
    attributes: list[_Attribute] = []


class _ScopeLogs(msgspec.Struct, rename="camel"):
    log_records: list[_LogRecord] = []


class _ResourceLogs(msgspec.Struct, rename="camel"):
    scope_logs: list[_ScopeLogs] = []


class _Export(msgspec.Struct, rename="camel"):
    resource_logs: list[_ResourceLogs] = []


def parse_verdicts(body: bytes | bytearray) -> list[PermissionVerdict]:
    try:
        export = msgspec.json.decode(body, type=_Export)
    except msgspec.DecodeError, UnicodeError, RecursionError:
        advice = "set OTEL_EXPORTER_OTLP_LOGS_PROTOCOL=http/json"
        raise InvalidRequestError(f"expected OTLP logs as JSON: {advice}") from None
    verdicts = []
    for resource in export.resource_logs:
        for record in (record for scope in resource.scope_logs for record in scope.log_records):
            said = {each.key: each.value.string_value for each in record.attributes}
            decision = said.get("decision")
            if said.get("event.name") == "tool_decision" and decision in ("accept", "reject"):
                ids = said.get("session.id", ""), said.get("tool_use_id", "")
                verdicts.append(
                    PermissionVerdict(*ids, decision == "accept", said.get("source", ""))
                )
    return verdicts
