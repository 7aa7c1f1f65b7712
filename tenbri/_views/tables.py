"""Calls as CSV, JSON lines or Parquet. Each writer holds only a few rows at a time."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple

from tenbri.errors import InvalidRequestError

from .rows import COLUMNS, Call, built_in_columns
from .text import json_line, visible

ROW_GROUP = 20_000
MAX_EXTRA_COLUMNS = 1000

_CSV_ROWS = 256
_GROUP_CHARACTERS = 1 << 24
_TYPES = {"duration": int, "seq": int, "degraded": bool, "keys_in_reach": bool}
_FORMULA = r"=+\-@\uff1d\uff0b\uff0d\uff20"
# A cell also begins after ";" where that is the spreadsheet's separator, quoted or not.
_BEFORE_FORMULA = re.compile(rf'(?:^|;)(?=[ "]*[{_FORMULA}])')
_RISKY_START = re.compile(rf",[ {_FORMULA}]")
_NEGATIVE = re.compile(r"-[0-9]+(?:\.[0-9]+)?")


class ExtraColumns(NamedTuple):
    """The columns that follow the built-in ones, such as context and recorded arguments."""

    labels: Sequence[str]
    values: Callable[[Call], Mapping[str, object]]


def write_jsonl(calls: Iterable[Call], extra: ExtraColumns, file: BinaryIO) -> None:
    file.writelines(json_line({**call.row(), **extra.values(call)}) for call in calls)


def write_csv(calls: Iterable[Call], extra: ExtraColumns, file: BinaryIO) -> None:
    """As RFC 4180 says. It is spelt a column at a time, because most columns need no escape."""
    header = _header(extra)
    file.write(",".join(map(_cell, header)).encode() + b"\r\n")
    for columns in _groups(calls, extra, _CSV_ROWS):
        cells = map(_cells, header, columns, strict=False)
        file.write("\r\n".join(map(",".join, zip(*cells, strict=True))).encode() + b"\r\n")


def write_parquet(calls: Iterable[Call], extra: ExtraColumns, file: BinaryIO) -> None:
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError as error:
        raise InvalidRequestError(
            f"Parquet needs pyarrow (the extra `parquet`): pip install pyarrow ({error})"
        ) from None

    types = {int: pa.int64(), bool: pa.bool_(), str: pa.string()}
    given = pa.schema((name, types[_TYPES.get(name, str)]) for name in _header(extra))
    stored = given.set(COLUMNS.index("time"), pa.field("time", pa.timestamp("ms", "UTC")))
    with pq.ParquetWriter(file, stored, compression="zstd") as writer:
        for columns in _groups(calls, extra, ROW_GROUP):
            writer.write_table(pa.table(columns, schema=given).cast(stored))


WRITERS: dict[str, Callable[[Iterable[Call], ExtraColumns, BinaryIO], None]] = {
    "csv": write_csv,
    "jsonl": write_jsonl,
    "parquet": write_parquet,
}


def _header(extra: ExtraColumns) -> tuple[str, ...]:
    if len(extra.labels) > MAX_EXTRA_COLUMNS:
        raise InvalidRequestError(
            f"the calls have {len(extra.labels):,} names of context and arguments, and a table has "
            f"room for {MAX_EXTRA_COLUMNS:,}: export them as JSON lines"
        )
    return (*COLUMNS, *extra.labels)


def _groups(calls: Iterable[Call], extra: ExtraColumns, most: int) -> Iterator[list[Any]]:
    """Give the columns of up to `most` rows at a time, and of fewer if they hold long text."""
    rows: list[tuple[object, ...]] = []
    size = 0
    for call in calls:
        row = built_in_columns(call)
        if extra.labels:
            values: Mapping[str, Any] = extra.values(call)
            row = (*row, *map(values.get, extra.labels))
            size += len(extra.labels) + sum(map(len, filter(None, values.values())))
        rows.append(row)
        if len(rows) == most or size > _GROUP_CHARACTERS:
            yield list(zip(*rows, strict=True))
            rows, size = [], 0
    if rows:
        yield list(zip(*rows, strict=True))


def _cells(name: str, column: Sequence[Any]) -> Sequence[str]:
    if _TYPES.get(name) is bool:
        return ["true" if value else "false" for value in column]
    if name in _TYPES:
        return ["" if value is None else str(value) for value in column]
    if column[0] == column[-1] and column.count(column[0]) == len(column):
        return [_cell(column[0] or "")] * len(column)
    texts = [value or "" for value in column]
    joined = "," + ",".join(texts)
    is_plain = joined.count(",") == len(texts) and '"' not in joined and ";" not in joined
    if is_plain and joined.isprintable() and not _RISKY_START.search(joined):
        return texts
    return list(map(_cell, texts))


def _cell(text: str) -> str:
    """Text comes out on one line, and with an apostrophe wherever a formula could begin."""
    if not _NEGATIVE.fullmatch(text):
        text = _BEFORE_FORMULA.sub(r"\g<0>'", visible(text))
    return '"' + text.replace('"', '""') + '"' if '"' in text or "," in text else text
