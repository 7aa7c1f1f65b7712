"""The OpenTelemetry span that a call belongs to."""

import sys

from tenbri._format.values import Json


def active_trace() -> Json | None:
    """Return the ids of the current OpenTelemetry span, if there is one."""
    # A process that never imported OpenTelemetry has no span, and need not pay for the import.
    current_span = getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)
    context = current_span().get_span_context() if current_span else None
    if context is None or not context.is_valid:
        return None
    return {"trace_id": f"{context.trace_id:032x}", "span_id": f"{context.span_id:016x}"}
