"""Putting the page together. `tenbri report` and the signer both call `write_page`.

Text from a stream reaches the page in two ways only: through the template, which escapes it, and
in base64, which the script turns into text nodes. The page's policy admits no other script or
style than its own, and no request.
"""

import base64
from collections.abc import Callable, Sequence
from hashlib import sha256
from importlib.resources import files
from typing import BinaryIO, NamedTuple

import jinja2
from markupsafe import Markup

from tenbri._format.schema import Schema
from tenbri._format.values import MAX_INTEGER
from tenbri._log.read.verifier import VerifyReport
from tenbri._stream import Tenbri
from tenbri._views.filters import STATUSES
from tenbri._views.reading import Reading
from tenbri._views.text import visible

from .activity import chart
from .concerns import CONCERNS
from .contents import Contents
from .selection import spell_filters
from .summary import MOST_USED
from .verdicts import Verdict, find_copies, shared_folder

_STYLES = ("page.css", "calls.css", "print.css")
_SCRIPTS = (
    *("dom.js", "data.js", "conditions.js", "filters.js", "address.js"),
    *("rows.js", "panel.js", "list.js", "csv.js", "print.js", "start.js"),
)


class Written(NamedTuple):
    calls: int
    verdicts: list[Verdict]


def write_page(
    file: BinaryIO,
    logs: Sequence[Tenbri],
    reading: Reading,
    *,
    schema: Schema | None = None,
    title: str | None = None,
    full: bool = False,
    faults: Sequence[str] = (),
    caveats: Sequence[str] = (),
    verify: Callable[[Tenbri], VerifyReport] = Tenbri.verify,
    names: Sequence[str] | None = None,
    most_calls: int = MAX_INTEGER,
) -> Written:
    """Verify `logs`, and write the page of the calls that `reading` chooses from their views.

    `full` keeps signatures and whole digests. `faults` are those that no one stream shows, such as
    a stream that is gone, and `caveats` say what was not checked. `names` are what the page calls
    the streams, by default their folders. The views are cut back to the entries that were fully
    verified. Raises `InvalidRequestError`, with nothing written, past `most_calls`.
    """
    folder = shared_folder([log.url for log in logs])
    names = names or [log.url.removeprefix(folder) for log in logs]
    verdicts = [Verdict(*each) for each in zip(logs, names, reading.views, strict=True)]
    schema = schema if schema and schema.actions else None

    def read() -> Contents:
        find_copies(verdicts)
        return Contents(verdicts, reading.filters, schema, full=full, most_calls=most_calls)

    # Reading comes first, so that `verify` may be at work meanwhile. It seldom changes anything.
    contents = read()
    if [each for each in verdicts if each.settle(verify(each.log))]:
        contents = read()
    summary = contents.summary
    style, script = _assets(_STYLES), _assets(_SCRIPTS)
    name_at = {verdict.log.url: verdict.name for verdict in verdicts}
    streams = [verdict.name for verdict in verdicts if not verdict.is_repeat]
    parts = _template().generate(
        title=title or (streams[0] if len(streams) == 1 else f"{len(streams)} streams"),
        scope=spell_filters(reading.filters),
        not_all_numbers=reading.not_all_numbers(),
        faults=_without(folder, faults),
        caveats=_without(folder, caveats),
        verdicts=verdicts,
        state=_state(verdicts, faults),
        gaps=[(name_at[gap.url], gap) for gap in reading.gaps()],
        prunings=[(v.name, p) for v in verdicts for p in v.prunings if v.adds(p.seq, p.seq)],
        spending=contents.spending,
        made=contents.made,
        summary=summary,
        activity=chart(summary.seconds) if summary.calls else None,
        has_schema=schema is not None,
        full=full,
        blocks=contents.blocks,
        style=Markup(style),
        script=Markup(script),
        policy=(
            f"default-src 'none'; style-src {_source(style)}; script-src {_source(script)}; "
            "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
        ),
    )
    file.writelines(part.encode() for part in parts)
    return Written(summary.calls, verdicts)


def _without(folder: str, messages: Sequence[str]) -> list[str]:
    return [message.replace(folder, "") if len(folder) > 1 else message for message in messages]


def _state(verdicts: Sequence[Verdict], faults: Sequence[str]) -> str:
    if faults or any(verdict.report.broken or verdict.is_fork for verdict in verdicts):
        return "broken"
    return "verified" if all(verdict.report.pinned_key for verdict in verdicts) else "unpinned"


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tenbri._report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: visible(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["n"] = "{:,}".format
    environment.filters["of"] = lambda n, one, many=None: (
        f"{n:,} {one if n == 1 else many or one + 's'}"
    )
    environment.filters["when"] = lambda time: f"{time[:10]} {time[11:16]}"
    environment.filters["wrappable"] = _wrappable
    environment.globals.update(STATUSES=STATUSES, CONCERNS=CONCERNS, MOST_USED=MOST_USED)
    return environment.get_template("page.html")


def _wrappable(name: str) -> Markup:
    """Let a line break after each `__` of a tool's name."""
    return Markup("__<wbr>").join(visible(name).split("__"))


def _assets(names: Sequence[str]) -> str:
    folder = files("tenbri._report") / "assets"
    return "\n".join((folder / name).read_text("utf-8") for name in names)


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(sha256(text.encode()).digest()).decode()}'"
