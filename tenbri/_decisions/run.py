"""One run of a decision, through the gate that tool calls pass."""

import inspect
import itertools
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tenbri._calls.faults import cause, logger
from tenbri._calls.gate import admit, approve
from tenbri._calls.life import Ending
from tenbri._calls.options import DECISIONS, Options, Principal
from tenbri._calls.scope import current_scope
from tenbri._calls.session import Session
from tenbri._calls.waits import BLOCKING, Waits, run_through
from tenbri._calls.writes import enclose_output
from tenbri._format.values import Json, parse_principal
from tenbri._log.write.drafts import new_id
from tenbri.errors import InvalidRequestError, Refused, UnrecordedError

from .arguments import as_json
from .plan import Given, Plan, Venue

_STEPS = itertools.count()


class Run:
    """A decision under way: what `with log.decision(...) as run` gives."""

    def __init__(self, plan: Plan, venue: Venue, given: Given, waits: Waits) -> None:
        scope = current_scope()
        if (actor := plan.principal or scope.agent or venue.agent) is None:
            raise InvalidRequestError(
                "no principal: pass principal= to decision(), agent= to tenbri.init(), "
                'set TENBRI_AGENT, or use with tenbri.agent("agent:...")'
            )
        table = venue.actions.find(plan.action)
        options = Options(
            venue.outbox,
            parse_principal(actor),
            lambda *_: plan.describe(table, given),
            lambda _: True,
            None,
            venue.fail_open if plan.fail_open is None else plan.fail_open,
            venue.timeout,
            names=DECISIONS,
        )
        self.result: object = None
        """Set it in a block, and the outcome has its digest, as it has a function's result's."""
        self._plan, self._given, self._pid = plan, given, os.getpid()
        self._session = Session([options], waits)
        self._arguments, fault = self._snapshot()
        call = self._session.open(new_id(), plan.action, self._arguments, {})
        assert call is not None
        call.scope, call.fault, self._call = scope, fault, call
        call.writing = BLOCKING.lock()  # it has no rival callbacks, and any thread may approve
        self._began: float | None = None
        self._number = next(_STEPS)
        self.intent: Json | None = None
        """The stored intent. None only when failing open."""
        self.outcome: Json | None = None
        """The stored outcome, once the block has ended, unless the store failed."""

    def approve(self, approver: Principal) -> None:
        """Record that `approver` allowed this action. It is durable on return, or this raises."""
        self._call.waits, waits = BLOCKING, self._call.waits
        try:
            run_through(self.approve_async(approver))
        finally:
            self._call.waits = waits

    async def approve_async(self, approver: Principal) -> None:
        """Like `approve()`, while the event loop goes on."""
        principal = parse_principal(approver)
        self._check(await approve(self._session, self._call, self._arguments, lambda: principal))

    async def _enter(self) -> None:
        """Return once the action may start. If this raises, the call has been ended."""
        session, call = self._session, self._call
        call.life.hold()
        try:
            self._check(await admit(session, call, self._arguments))
            if call.intent is not None and not call.intent.degraded:
                self.intent = call.intent.pending.result()
            approver = self._given.fill(self._plan.approver)
            if inspect.isawaitable(approver):
                approver = await self._awaited(approver)
            if approver is not None:
                await self.approve_async(approver)
        except Exception as error:
            call.refusers["callback"] = self._refuser(error) if self._claims(error) else None
            await self._end(call.life.on_callback_refusal())
            raise
        except BaseException:
            session.end(call, call.life.on_interruption(started=False))
            raise
        call.life.start()
        self._began = time.monotonic()

    async def _exit(self, error: BaseException | None) -> None:
        """Record how the action ended. A failure to do so is logged, and tried again later."""
        if self._pid != os.getpid():
            return  # a forked child leaves it to its parent
        session, call = self._session, self._call
        took = round((time.monotonic() - (self._began or 0)) * 1000)
        if isinstance(error, Refused) and self._claims(error):
            call.refusers["code"] = self._refuser(error)
            await self._end(Ending("refused", "code"))
        elif isinstance(error, Exception):
            await self._end(Ending("error", None, took), error)
        elif error is None:
            await self._end(Ending("ok", None, took), self.result)
        else:  # a task that is cancelled cannot wait
            session.end(call, call.life.on_interruption(started=True))

    async def _end(self, ending: Ending | None, output: object = None) -> None:
        session, call = self._session, self._call
        intent = call.intent
        try:
            session.end(call, ending, await enclose_output(call, self._output(output)))
        finally:
            session.end(call, ending)  # if cancelled while a large result was digested
        if intent is not None and intent.outcome is not None and not intent.degraded:
            with suppress(Exception):  # the outbox has logged it
                self.outcome = await call.waits.durable(intent.outcome, call.options.timeout)

    async def _awaited(self, answer: Any) -> Any:
        if self._call.waits is BLOCKING:
            if inspect.iscoroutine(answer):
                answer.close()
            raise InvalidRequestError("approver: an async function needs an async decision")
        return await answer

    def _snapshot(self) -> tuple[Json, Exception | None]:
        """Return the arguments as they are now, or else what kept them from being read."""
        named = {k: v for k, v in self._given.named.items() if k not in ("self", "cls")}
        try:
            return as_json(named), None
        except InvalidRequestError as error:
            return {}, InvalidRequestError(f"the arguments cannot be digested: {error}")
        except Exception as error:
            return {}, error

    def _output(self, value: object) -> Any:
        try:
            is_error = isinstance(value, Exception)
            return f"{type(value).__name__}: {value}" if is_error else as_json(value)
        except Exception as error:
            text = "tenbri: the result of %s has no digest: %s"
            logger.warning(text, self._call.name, cause(error))
            return None

    def _claims(self, error: Exception) -> bool:
        """Say whether `error` refuses this decision, and not one inside it, which came later."""
        if not isinstance(error, Refused) or getattr(error, "_ended_at", -1) > self._number:
            return False
        error._ended_at = next(_STEPS)
        return True

    def _refuser(self, error: Exception) -> Mapping[str, str] | None:
        try:
            return parse_principal(error.by) if isinstance(error, Refused) and error.by else None
        except InvalidRequestError as fault:  # the refusal stands
            logger.warning("tenbri: who refused %s is not recorded: %s", self._call.name, fault)
            return None

    def _check(self, denial: str | None) -> None:
        if denial is not None:
            raise self._call.obstacle or UnrecordedError(denial)
