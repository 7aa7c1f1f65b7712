"""The report, opened from a file in Chromium with no network."""

import json
import os
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import tenbri
from tenbri._views.text import visible
from tests.support import command, needs
from tests.support.calls import record_call

from .hostile import HOSTILE, unseen
from .sample import SCHEMA, record_days

CALLS = 2500  # more than two blocks
ROWS = "#calls tbody tr"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = needs.program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if one logs an error, asks for anything or opens a dialog."""
    contexts, trouble = [], []

    def open_page(path, **options):
        contexts.append(browser.new_context(offline=True, **options))
        page, url = contexts[-1].new_page(), Path(path).absolute().as_uri()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, trouble.append)
        page.on("request", lambda request: request.url == url or trouble.append(request))
        page.goto(url)
        if options.get("java_script_enabled", True):
            page.locator(ROWS).first.wait_for()
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not trouble


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """The path of a report of two weeks' work, and the calls in it."""
    folder = tmp_path_factory.mktemp("sample")
    (folder / "tenbri.toml").write_text(SCHEMA)
    with tenbri.Tenbri.open(folder / "support", create=True, timeout=120) as log:
        record_days(log, CALLS, session_calls=60)
    options = ("--key", log.fingerprint, "--schema", folder / "tenbri.toml")
    assert command.run("report", log.url, *options, "--out", folder / "report.html").code == 0
    return folder / "report.html", log.calls()


def expect_total(page, total):
    assert total
    expect(page.locator("#calls-pager span")).to_contain_text(f" of {total:,}")
    expect(page.locator(ROWS)).to_have_count(min(total, 25))


def shown_entries(page):
    page.locator("#panel[open]").wait_for()
    return list(map(json.loads, page.locator(".entries pre").all_text_contents()))


def test_the_file_is_small_enough_to_mail(sample):
    assert os.path.getsize(sample[0]) < 80_000 + 180 * CALLS


def test_search_and_filters_choose_the_same_calls_as_the_stream(visit, sample):
    page, calls = visit(sample[0]), sample[1]
    expect_total(page, CALLS)

    page.get_by_label("Search").fill("STRIPE:ch_1 alice")
    found = [c for c in calls if c.approver == "person:alice" and "stripe:ch_1" in c.target]
    expect_total(page, len(found))

    page.click(".tile.refused")
    expect_total(page, sum(call.status == "refused" for call in calls))

    page.click("#actions [data-action=issue_refund]")
    page.select_option("[name=approver]", label="(none)")
    expect_total(page, sum(c.action == "issue_refund" and not c.approver for c in calls))

    page.click("#attention [data-concern=violation]")
    expect_total(page, sum(call.rule == "policy:refund@13" for call in calls))

    bar = page.locator("#activity g").nth(3)
    since, until = bar.get_attribute("data-since"), bar.get_attribute("data-until")
    bar.click()
    expect_total(page, sum(since <= call.time < until for call in calls))

    page.get_by_label("Search").fill("no such thing")
    expect(page.locator("#calls-pager span")).to_have_text("No call passes these filters.")

    page.get_by_role("button", name="Clear").click()
    page.click("#calls-pager [aria-label='Last page']")
    expect(page.locator("#calls-pager span")).to_have_text("2,476 to 2,500 of 2,500")


def test_the_keyboard_reaches_a_call_its_entries_and_its_session(visit, sample):
    page, calls = visit(sample[0]), sample[1]
    call = next(call for call in calls[1500:] if call.approver)

    page.keyboard.press("/")
    page.keyboard.insert_text(call.id)
    page.get_by_role("button", name="Clear").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")

    entries = shown_entries(page)
    assert [e["id"] for e in entries] == [e["id"] for e in call.entries]
    assert entries[2]["approval"] == call.entries[2]["approval"]
    session = [other for other in calls if other.session == call.session]
    expect(page.locator("#timeline-pager span")).to_contain_text(f"of {len(session)}")
    current = page.locator("#timeline [aria-current=true]")
    expect(current).to_contain_text(call.target)

    place = session.index(call)
    current.press("ArrowUp" if place % 50 else "ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#story")).to_contain_text(session[place + (-1 if place % 50 else 1)].id)

    page.keyboard.press("Escape")
    expect(page.locator("#panel")).to_be_hidden()
    expect(page.locator(f"{ROWS} button")).to_be_focused()


def test_it_fits_a_phone_follows_the_dark_and_prints_light(visit, sample):
    page = visit(sample[0], viewport={"width": 360, "height": 740}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("html")).to_have_css("color-scheme", "dark")

    page.emulate_media(media="print")

    expect(page.locator("html")).to_have_css("color-scheme", "light")
    expect(page.locator("#filters")).to_be_hidden()


def test_the_verdict_and_the_summary_need_no_script(visit, sample):
    page = visit(sample[0], java_script_enabled=False)

    for part in ("#verdict", "#activity", "#actions", "#attention"):
        expect(page.locator(part)).to_be_visible()
    expect(page.locator("#calls")).to_be_hidden()


def test_a_fleet_is_filtered_by_stream(visit, cli):
    for name, calls in (("eu", 2), ("us", 3)):
        with tenbri.Tenbri.open(f"fleet/{name}", create=True) as log:
            for _ in range(calls):
                record_call(log, session=None)
    cli("report", "fleet", "--out", "report.html")
    page = visit("report.html")

    page.select_option("[name=stream]", "us")
    page.locator(ROWS).first.click()

    expect_total(page, 3)
    assert {entry["stream"] for entry in shown_entries(page)} == {log.id}


# Without the page's policy too: that is a second defence, and must not be the only one.
@pytest.mark.parametrize("bypass_csp", [False, True])
def test_hostile_text_stays_text_everywhere(visit, log, cli, bypass_csp):
    Path("tenbri.toml").write_text("[actions.Read]\n")
    for text in HOSTILE:
        ext = {"claude": {"session": HOSTILE[2], "agent_type": text}, text: {text: text}}
        people = {
            "agent": {"kind": "agent", "id": text},
            "approver": {"kind": "person", "id": text},
        }
        rule = {"ref": text, "version": text, "result": "allow"}
        record_call(log, text, text, reason=text, subject=text, rule=rule, ext=ext, **people)
    cli("report", "audit", "--full", "--title", HOSTILE[0], "--out", "report.html")
    page = visit("report.html", bypass_csp=bypass_csp)
    page.select_option("[name=order]", "oldest")

    assert page.locator("#calls .c-target").all_text_contents() == list(map(visible, HOSTILE))
    page.locator("#sessions tbody tr").click()
    for number, call in enumerate(log.calls()):
        page.dispatch_event(f"#timeline [data-call='{number}']", "click")
        expect(page.locator("#story dl")).to_contain_text(call.id)
        assert shown_entries(page) == call.entries
        assert not unseen(page.text_content("#panel"))
    page.keyboard.press("Escape")
    page.get_by_role("button", name="invoice").first.click()

    expect_total(page, 1)
    assert page.evaluate("window.pwned") is None
    assert page.locator("img, [onload], [onerror], [onfocus]").count() == 0
    assert not unseen(page.text_content("main"))
