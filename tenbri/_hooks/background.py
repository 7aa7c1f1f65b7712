"""How a background call ends when there are only hooks to tell of it.

The CLI gives the model a task's status as a prompt, and lists the running tasks whenever an agent
stops. A model can schedule a prompt of its own in the same words, so a status counts only once
the task has left that list, and two that disagree prove nothing.
"""

from collections.abc import Mapping

from tenbri._calls.call import OpenCall
from tenbri._calls.life import Ending, Stage
from tenbri._calls.session import Session
from tenbri._claude.signals import Event, parse_notification, task_ending, task_of


class Background:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._calls: dict[str, OpenCall] = {}
        """By the id of its task. That of a subagent is its `agent_id`."""
        self._told: dict[str, Ending] = {}

    def runs(self, task: str | None) -> bool:
        return task in self._calls

    def note_return(self, event: Event) -> None:
        """Take in a PostToolUse, which may have launched a task or stopped one."""
        response = event.get("tool_response")
        if event["tool_name"] == "TaskStop" and isinstance(response, Mapping):
            self._end(response.get("task_id"), Ending("unknown", "stopped"))
        for use in self._session.uses.of(event["tool_use_id"]):
            call = use.call
            if call and call.life.stage is Stage.LAUNCHED and call not in self._calls.values():
                self._calls[task_of(event["tool_name"], response) or call.id] = call

    def note_prompt(self, prompt: object) -> None:
        task, _, status = parse_notification(prompt)
        ending = task_ending(status or "", None)
        if task is not None and task in self._calls and ending is not None:
            agrees = self._told.get(task, ending) == ending
            self._told[task] = ending if agrees else Ending("unknown", "unreported")

    def note_running(self, tasks: object) -> None:
        if isinstance(tasks, list):
            running = [task.get("id") for task in tasks if isinstance(task, Mapping)]
            for task in [task for task in self._told if task not in running]:
                self._end(task, self._told[task])

    def _end(self, task: object, ending: Ending) -> None:
        if isinstance(task, str) and (call := self._calls.pop(task, None)) is not None:
            self._told.pop(task, None)
            self._session.end_agent(None, task)
            self._session.end(call, ending)
