"""Settings: an argument wins over a variable, which wins over `tenbri.toml`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ._format.cosignature import parse_witness_key
from ._format.schema import Parser, Schema, flag, one_of, parse_actions, parse_table, text
from ._format.toml_limits import check_toml_limits
from ._format.values import format_principal, parse_principal
from ._http import parse_url
from ._log.witness.client import Witness, parse_witnesses
from ._stores.location import Location, open_store
from ._stores.protocol import Store
from ._stream import Settings
from .errors import InvalidRequestError

Path = str | os.PathLike[str]

FILE_NAME = "tenbri.toml"
MAX_FILE_BYTES = 1 << 22

_STORE_KEYS = ("endpoint_url", "region", "profile", "account_id")


@dataclass(frozen=True)
class Config:
    file: str | None = None
    stream: Location | None = None
    keys: Path | None = None
    agent: str | None = None
    approver: str | None = None
    schema: Schema = field(default_factory=Schema)
    store: Mapping[str, str] = field(default_factory=dict)
    witnesses: tuple[Witness, ...] = ()
    turns: bool = False

    def settings(self, *, fail_open: bool = False) -> Settings:
        return Settings(self.agent, self.approver, fail_open, self.schema, turns=self.turns)

    def open_store(self, location: Location | None = None) -> Store:
        """Return the store at `location`, or else the configured one."""
        location = self.stream if location is None else location
        if location is None:
            raise InvalidRequestError(
                "no stream: pass tenbri.init(stream) or set TENBRI_STREAM "
                "to a directory or s3://bucket/prefix"
            )
        return open_store(location, self.store)


def load_config(
    *,
    stream: Location | None = None,
    keys: Path | None = None,
    agent: str | None = None,
    approver: str | None = None,
    schema: Path | None = None,
) -> Config:
    named = schema or _variable("TENBRI_SCHEMA")
    file = os.fspath(named) if named else FILE_NAME if os.path.lexists(FILE_NAME) else None
    found = _read_file(file) if file else {}
    return Config(
        file,
        stream if stream is not None else _variable("TENBRI_STREAM") or found.get("stream"),
        keys or _variable("TENBRI_KEYS") or found.get("keys"),
        _principal_setting("agent", agent) or found.get("agent"),
        _principal_setting("approver", approver) or found.get("approver"),
        Schema(found.get("actions", {}), found.get("unknown_actions", "reject")),
        _store_settings(found.get("store", {})),
        witnesses=found.get("witnesses", ()),
        turns=found.get("turns", False),
    )


def spell_principal(principal: object) -> str:
    return format_principal(parse_principal(principal))


def _variable(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def _principal_setting(name: str, argument: str | None) -> str | None:
    variable = f"TENBRI_{name.upper()}"
    source, value = (variable, _variable(variable)) if argument is None else (name, argument)
    try:
        return None if value is None else spell_principal(value)
    except InvalidRequestError as error:
        raise InvalidRequestError(f"{source}: {error}") from None


def _store_settings(in_file: Mapping[str, str]) -> dict[str, str]:
    """Leave out what a variable says too: the store reads those itself."""
    variables = {
        "endpoint_url": ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
        "region": ("AWS_REGION", "AWS_DEFAULT_REGION"),
        "profile": ("AWS_PROFILE", "AWS_ACCESS_KEY_ID"),
        "account_id": ("CLOUDFLARE_ACCOUNT_ID",),
    }
    return {key: value for key, value in in_file.items() if not any(map(_variable, variables[key]))}


def _read_file(file: str) -> dict[str, Any]:
    import tomllib

    path = os.path.expanduser(file)
    try:
        with open(path, encoding="utf-8-sig") as opened:
            content = opened.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InvalidRequestError(f"longer than the limit of {MAX_FILE_BYTES:,} characters")
        check_toml_limits(content)
        return parse_table(tomllib.loads(content), _parsers(os.path.dirname(os.path.abspath(path))))
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
    except UnicodeDecodeError:
        problem = "not UTF-8 text: save it with that encoding"
    except RecursionError:
        problem = "nested too deeply"
    except ValueError as error:
        problem = f"not valid TOML: {error}"
    except InvalidRequestError as error:
        problem = str(error)
    raise InvalidRequestError(f"{file}: {problem}")


def _parsers(folder: str) -> dict[str, Parser]:
    def path(value: object) -> str:
        return os.path.join(folder, os.path.expanduser(text(value).strip()))

    return {
        "stream": lambda value: text(value).strip() if "://" in text(value) else path(value),
        "keys": path,
        "agent": lambda value: spell_principal(text(value)),
        "approver": lambda value: spell_principal(text(value)),
        "unknown_actions": one_of("reject", "warn"),
        "turns": flag,
        "actions": parse_actions,
        "store": _store_table,
        "witnesses": _witnesses,
    }


def _store_table(table: object) -> dict[str, str]:
    if isinstance(table, dict):
        for key, value in table.items():
            is_secret = any(word in key.lower() for word in ("secret", "key", "token", "password"))
            if is_secret or (key == "endpoint_url" and "@" in str(value)):
                raise InvalidRequestError(
                    f"{key}: this file never holds a secret: use the AWS variables or a profile"
                )
    return parse_table(table, dict.fromkeys(_STORE_KEYS, lambda value: text(value).strip()))


def _witnesses(tables: object) -> tuple[Witness, ...]:
    parsers: dict[str, Parser] = {
        "key": lambda value: parse_witness_key(text(value)),
        "url": lambda value: parse_url(text(value)),
    }
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InvalidRequestError("expected a [[witnesses]] table, in two brackets, for each")
    parsed = [parse_table(table, parsers) for table in tables]
    if any(table.keys() != parsers.keys() for table in parsed):
        raise InvalidRequestError("each needs a `url` and a `key`")
    return parse_witnesses([Witness(**table) for table in parsed])
