"""Calls as CSV, JSON lines or Parquet. Each writer holds only a few rows at a time."""

from __future__ import annotations

import codecs
import csv
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from typing import BinaryIO

from tenbri.errors import InvalidRequestError

from .rows import COLUMNS, Call
from .text import json_line, visible

ROW_GROUP = 20_000

# A cell also begins after ";" where that is the spreadsheet's separator, quoted or not.
_BEFORE_FORMULA = re.compile(r'(?:^|;)(?=[ "]*[=+\-@\uff1d\uff0b\uff0d\uff20])')
_values = attrgetter(*COLUMNS)


def write_jsonl(calls: Iterable[Call], file: BinaryIO) -> None:
    file.writelines(json_line(call.row()) for call in calls)


def write_csv(calls: Iterable[Call], file: BinaryIO) -> None:
    writer = csv.writer(codecs.getwriter("utf-8")(file))
    writer.writerow(COLUMNS)
    writer.writerows(map(_cell, _values(call)) for call in calls)


def write_parquet(calls: Iterable[Call], file: BinaryIO) -> None:
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError as error:
        raise InvalidRequestError(
            f"Parquet needs pyarrow (the extra `parquet`): pip install pyarrow ({error})"
        ) from None

    types = {"duration": pa.int64(), "degraded": pa.bool_(), "seq": pa.int64()}
    given = pa.schema((name, types.get(name, pa.string())) for name in COLUMNS)
    stored = given.set(COLUMNS.index("time"), pa.field("time", pa.timestamp("ms", "UTC")))
    rows = map(_values, calls)
    with pq.ParquetWriter(file, stored, compression="zstd") as writer:
        while columns := list(zip(*islice(rows, ROW_GROUP), strict=True)):
            writer.write_table(pa.table(columns, schema=given).cast(stored))


WRITERS: dict[str, Callable[[Iterable[Call], BinaryIO], None]] = {
    "csv": write_csv,
    "jsonl": write_jsonl,
    "parquet": write_parquet,
}


@lru_cache(256, typed=True)  # most columns repeat
def _cell(value: object) -> object:
    """Text comes out on one line, and with an apostrophe wherever a formula could begin."""
    if isinstance(value, str):
        return _BEFORE_FORMULA.sub(r"\g<0>'", visible(value))
    return str(value).lower() if isinstance(value, bool) else value
