"""The report page, for a browser that gives a read token as its password."""

from contextlib import closing
from functools import partial
from html import escape
from io import BytesIO

from msgspec import Struct
from starlette.responses import HTMLResponse, Response

from tenbri._format.values import parse_pin
from tenbri._stream import settings_of
from tenbri._views.filters import parse_filters
from tenbri._views.reading import Reading

from ..limits import REPORT_CALLS
from ..routing import Route, Visit

_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_CHOOSER = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{name}</title>
<style>
:root {{ color-scheme: light dark }}
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 34em; margin: 4em auto; padding: 0 1em }}
label {{ display: block; margin: 1em 0 }} input {{ display: block }}
input, button {{ font: inherit }}
</style>
<h1>{name}</h1>
<p>Report on the last <a href="{name}/report?since=24h">24 hours</a>,
<a href="{name}/report?since=7d">7 days</a> or <a href="{name}/report?since=30d">30 days</a>,
or choose the days (UTC).</p>
<form action="{name}/report">
<label>From <input type="date" name="since"></label>
<label>To <input type="date" name="until"></label>
<label>The stream's pin, if you hold it <input name="key" size="40" placeholder="sha256:…"></label>
<button>Show the report</button>
</form>
<p>The signer makes this report, so it is the signer's word. To verify the stream yourself, run
<code>tenbri report</code> on this page's URL.</p>
</html>
"""


class PeriodQuery(Struct):
    since: str = ""
    until: str = ""
    key: str = ""


async def choose_period(visit: Visit) -> Response:
    """Return a page on which to choose the period of a report."""
    return HTMLResponse(_CHOOSER.format(name=escape(visit.stream.name)), headers=_HEADERS)


async def report(visit: Visit) -> Response:
    """Verify the stream, and return the report page of the calls in a period."""
    return HTMLResponse(await visit.share.study(partial(_report, visit)), headers=_HEADERS)


def _report(visit: Visit) -> bytes:
    from tenbri._report.page import write_page  # a signer with no visitors never needs jinja2

    asked, log = visit.query, visit.stream.log
    filters = parse_filters({"since": asked.since or None, "until": asked.until or None})
    key = parse_pin(asked.key) if asked.key.strip() else None
    with closing(visit.stream.handle.view()) as view:
        view.verification = "verified" if key else "unpinned"
        write_page(
            file := BytesIO(),
            [log],
            Reading([view], filters),
            schema=settings_of(log).schema,
            verify=lambda log: log.verify(key),
            names=[visit.stream.name],
            most_calls=REPORT_CALLS,
        )
    return file.getvalue()


ROUTES = [
    Route("GET", "/{stream}", choose_period, "read", media_type="text/html"),
    Route("GET", "/{stream}/report", report, "read", query=PeriodQuery, media_type="text/html"),
]
