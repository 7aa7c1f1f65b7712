"""What `init()` was told about recording, beyond where the stream is."""

from dataclasses import dataclass, field

from tenbri._format.schema import Schema


@dataclass(frozen=True, slots=True)
class Settings:
    agent: str | None = None
    approver: str | None = None
    fail_open: bool = False
    schema: Schema = field(default_factory=Schema)
    turns: bool = False
