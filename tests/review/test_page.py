"""The page itself, in headless Chromium."""

import os
import shutil
import threading
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect, sync_playwright

from capmend.formats import read_captions
from capmend.review import server
from capmend.review.export import default_model
from capmend.review.model_host import ModelHost
from capmend.review.session import Session
from tests.review.fake import photo, write_jsonl

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=chromium)) as one,
    ):
        yield one


@pytest.fixture
def visit(browser):
    """Opens the page on a caption file. Any script error, or request to another place, fails the test."""
    faults = []
    with ExitStack() as stack:

        def visit(path, *, enabled=True):
            session = stack.enter_context(closing(Session(read_captions(path))))
            listener = stack.enter_context(server.listen("127.0.0.1", 0))
            url = server.address(listener)
            web = server.make_server(
                server.create_app(session, ModelHost(default_model(session), enabled=enabled))
            )
            thread = threading.Thread(target=web.run, args=[[listener]])
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, web, "should_exit", True)
            page = stack.enter_context(closing(browser.new_page()))
            page.on("pageerror", faults.append)
            page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
            page.on("request", lambda request: url in request.url or faults.append(request.url))
            assert "default-src 'none'" in page.goto(url).headers["content-security-policy"]
            return page, session

        yield visit
    assert faults == []


def test_a_whole_review_from_the_keyboard(visit, captions):
    page, session = visit(captions)
    press, shown = page.keyboard.press, page.locator("#file-name")
    expect(shown).to_have_text("4.png")
    press("r")
    expect(page.locator("#spoken")).to_contain_text("A [removed: blue][added: red] boat on a 🌊 lake.")
    press("a")
    press("u")
    press("j")
    press("e")
    expect(page.get_by_role("textbox", name="Caption", exact=True)).to_be_focused()
    page.keyboard.type(" Ajar, rusty.")
    press("Enter")

    expect(page.locator("#caption")).to_contain_text("<script>window.hacked = 1</script> <img src=x")
    expect(page.get_by_role("region", name="Evidence")).to_contain_text("<b>Mine</b>")
    press("w")
    expect(page.locator("#attention")).to_have_class("shown")

    press("b")
    expect(page.get_by_role("dialog")).to_contain_text("1 caption would be accepted")
    press("Enter")
    expect(page.locator("#status")).to_have_text("Saved: 1 caption accepted.")
    press("/")
    page.keyboard.type("kite")
    press("Enter")
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_count(1)
    press("a")
    expect(page.get_by_role("heading", name="No caption matches")).to_be_visible()

    press("x")
    page.get_by_role("dialog").get_by_role("button", name="Export").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("captions.reviewed.jsonl")
    rows = read_captions(captions.with_name("captions.reviewed.jsonl")).rows
    assert [row.extra["review_status"] for row in rows] == [
        "accepted",
        "accepted",
        "retyped",
        "open",
        "rejected",
    ]
    assert rows[2].caption == "A green door. Ajar, rusty."
    assert session.counts["open"] == 1
    assert page.evaluate("window.hacked") is None


def test_a_dropped_photo_is_captioned_and_a_failed_save_is_not_confirmed(visit, captions):
    page, session = visit(captions)
    expect(page.locator("#file-name")).to_have_text("4.png")
    files = page.evaluate_handle(
        "bytes => { const files = new DataTransfer();"
        "files.items.add(new File([new Uint8Array(bytes)], 'new.png')); return files; }",
        list(photo("green")),
    )
    page.dispatch_event("main", "drop", {"dataTransfer": files})
    expect(page.get_by_role("dialog").get_by_role("status")).to_have_text("A green square.")
    page.get_by_label("A caption to mend").fill("🌊 A red square.")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("🌊 A [removed: red][added: green] square.")

    tree = page.context.new_cdp_session(page)
    page.keyboard.press("Escape")
    controls = {"button", "combobox", "image", "listbox", "option", "progressbar", "region", "searchbox"}
    nodes = [n for n in tree.send("Accessibility.getFullAXTree")["nodes"] if n["role"]["value"] in controls]
    assert len(nodes) > 20 and all(node["name"]["value"] for node in nodes)

    session.ledger.close()
    page.keyboard.press("e")
    expect(page.locator("#typed")).to_be_focused()
    page.keyboard.type(" Mine.")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("captions.jsonl.review")
    expect(page.locator("#typed")).to_have_value("A blue square. Mine.")
    expect(page.locator("#status")).to_be_empty()


def test_a_long_file_is_loaded_a_page_at_a_time(visit, captions):
    write_jsonl(captions, [{"file_name": "0.png", "caption": f"Row {n}."} for n in range(5000)])
    page, _ = visit(captions, enabled=False)
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_count(40)
    page.get_by_role("listbox").press("End")
    page.keyboard.press("a")
    expect(page.locator("#caption")).to_have_text("Row 40.")
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_count(80)
    expect(page.locator("#progress-text")).to_have_text("1 of 5,000 reviewed")
