"""Nothing is saved that the reviewer did not see."""

from selenium.webdriver import ActionChains, Keys

from tests.review.fake import write_jsonl

NARROW = (390, 720)


def test_the_end_of_the_check_moves_neither_the_stage_nor_the_list_and_adds_no_edit(visit, model):
    model.may_edit.clear()
    tab, served = visit([("blue", "A red van."), *[("red", f"A blue boat, {n}.") for n in range(24)]])
    tab.shows("0.png")
    tab.sees("#notes", "Checking")
    tab.js("$('#queue').scrollTop = 500")
    model.may_edit.set()
    served.background.wait()
    tab.sees("#stage-notes", "its edits are not made")
    tab.sees("#queue li:nth-child(9)", "1 edit")
    assert tab.text("#file-name") == "0.png"
    assert tab.text("#caption") == "A [doubted: red] van."
    assert tab.get("#queue", "scrollTop") == 500
    tab.press("a")
    tab.shows("1.png")
    assert served.decided() == {"0.png": ("accepted", "A red van.")}
    assert "was right" not in tab.text("#notes")


def test_accepting_together_takes_what_was_counted_and_no_more(visit, model):
    model.may_edit.clear()
    tab, served = visit(
        [("red", f"A blue {thing}.") for thing in ("van", "café", "café sign", "café", "car")]
    )
    tab.shows("0.png")
    tab.press("b", "95")
    tab.has("#bulk-dialog input", "value", "95")
    tab.sees("#bulk-dialog output", "No caption would be accepted. The check is still running")
    model.may_edit.set()
    served.background.wait()
    tab.press(Keys.ENTER, Keys.ESCAPE)
    tab.sees("#stage-notes", "Take 1 edit")
    assert served.decided() == {} and tab.text("#status") == ""

    tab.press("/", "cafe", Keys.ENTER)
    tab.shows("1.png")
    tab.press("s")  # so this one has been begun on
    tab.sees("#caption", "A blue café.")
    tab.press("b")
    tab.sees("#bulk-dialog output", "2 captions would be accepted, among those that have “cafe”.")
    changed = served.session.entries[3]
    served.session.record_checks([(changed, changed.stamp, changed.assessment)])
    tab.press(Keys.ENTER)
    tab.sees("#status", "Saved: 1 caption accepted. 1 caption had changed")
    assert served.decided() == {"2.png": ("accepted", "A red café sign.")}
    tab.choose("[name=status]", "accepted")
    tab.shows("2.png")
    tab.press("b")
    tab.sees("#bulk-dialog output", "No caption would be accepted")


def test_a_double_click_a_held_key_and_hasty_keys_each_decide_one_row(visit):
    tab, served = visit([("red", f"A blue boat, {n}.") for n in range(8)])
    tab.shows("0.png")
    ActionChains(tab.driver, duration=0).double_click(tab.find("#accept")).perform()
    tab.shows("1.png")
    tab.hold_enter(0.8)
    tab.shows("2.png")
    tab.press("raa")
    tab.shows("3.png")
    assert [verdict for verdict, _ in served.decided().values()] == ["accepted", "accepted", "rejected"]

    tab.press("k")
    tab.shows("2.png")
    assert tab.text("#caption") == "A blue boat, 2."
    tab.press("a")
    tab.shows("3.png")
    assert served.decided()["2.png"] == ("accepted", "A blue boat, 2.")


def test_a_second_tab_follows_the_first_and_replaces_nothing_unseen(visit, captions):
    tab, served = visit(captions)
    tab.shows("4.png")
    tab.press("e", " Second.")
    first = tab.driver.current_window_handle
    tab.driver.switch_to.new_window("tab")
    tab.open(served.url).shows("4.png")
    tab.js("Object.keys(localStorage).map((key) => key == 'token' || delete localStorage[key])")  # no drafts
    tab.press("i", " First.", Keys.ENTER)
    tab.shows("1.png")
    tab.press("r")
    tab.shows("2.png")
    tab.driver.close()
    tab.driver.switch_to.window(first)

    tab.sees("#queue li:first-child", "Retyped")
    tab.sees("#progress-text", "2 of 5 reviewed")
    tab.click("#typed")
    tab.press(Keys.END, "!", Keys.ENTER)
    tab.sees("#error", "has been retyped elsewhere")
    tab.sees("#caption", "First.")
    tab.sees("#stage-notes", "Typed, not saved: A blue square. Second.!")
    assert served.decided()["4.png"] == ("retyped", "Nonsense. First.")


def test_after_a_filter_is_used_letters_decide(visit, captions):
    tab, served = visit(captions)
    tab.shows("4.png")
    tab.find("[name=status]").send_keys(Keys.END)
    tab.sees("#notes", "5 in all")
    tab.shows("4.png")
    tab.press("r")
    tab.shows("1.png")
    assert tab.get("[name=status]", "value") == "all"
    assert served.decided() == {"4.png": ("rejected", "Nonsense.")}


def test_typed_text_outlasts_a_reload_an_undo_a_slow_save_and_a_failed_one(visit, captions):
    tab, served = visit(captions)
    tab.shows("4.png")
    tab.press("e", " Mine.")
    tab.driver.refresh()
    tab.has("#typed", "value", "A blue square. Mine.")
    with served.session.lock:  # so the save waits
        tab.press(Keys.ENTER, "e", " A rare day.")
    tab.has("#typed", "value", "A red boat on a 🌊 lake. A rare day.")
    tab.press(" Yes.", Keys.ENTER)
    tab.shows("2.png")
    typed = "A red boat on a 🌊 lake. A rare day. Yes."
    assert served.decided() == {"4.png": ("retyped", "A blue square. Mine."), "1.png": ("retyped", typed)}

    tab.press("u")
    tab.sees("#status", "Undone: retyping 1.png. It is open again.")
    tab.press("y")
    tab.sees("#status", "Redone: 1.png retyped.")
    assert served.decided()["1.png"] == ("retyped", typed)
    tab.press("uuu")
    tab.sees("#status", "There is nothing to undo.")
    tab.sees("#stage-notes", "Typed, not saved: A blue square. Mine.")

    served.session.ledger.close()
    tab.press("e", Keys.ENTER)
    tab.sees("#error", "captions.jsonl.review")
    assert tab.get("#typed", "value") == "A blue square. Mine." and "Saved" not in tab.text("#status")


def test_on_a_phone_every_change_comes_before_accept_and_a_tapped_row_brings_its_photo(visit):
    long = "The water is calm, and the far bank is lined with trees. " * 12 + "The boat is blue."
    tab, served = visit([("red", long), *[("red", "A red boat.")] * 9], size=NARROW)
    tab.shows("0.png")
    assert tab.js("document.documentElement.scrollWidth <= innerWidth")
    assert tab.js("$('#text').scrollHeight <= $('#text').clientHeight + 1")
    assert tab.js(
        "$('#caption ins').getBoundingClientRect().bottom < $('#accept').getBoundingClientRect().top"
    )
    assert not tab.is_on_screen("#caption ins")
    tab.press("a")
    tab.sees("#status", "off the screen")
    assert served.decided() == {} and tab.is_on_screen("#caption ins") and tab.is_on_screen(".frame")
    tab.press("a")
    tab.shows("1.png")
    assert list(served.decided()) == ["0.png"]

    tab.click("#queue li:nth-child(6)")
    tab.shows("5.png")
    assert tab.is_on_screen(".frame") and tab.is_on_screen("#caption") and tab.is_on_screen("#accept")


def test_a_long_file_is_loaded_a_page_at_a_time(visit, captions):
    write_jsonl(captions, [{"file_name": "0.png", "caption": f"Row {n}."} for n in range(2000)])
    tab, _ = visit(captions, enabled=False)
    tab.shows("0.png")
    assert len(tab.names()) == 40
    tab.find("#queue").send_keys(Keys.END)
    tab.sees("#stage[aria-busy=false] #caption", "Row 39.")
    tab.press("a")
    tab.sees("#caption", "Row 40.")
    tab.sees("#progress-text", "1 of 2,000 reviewed")
    assert len(tab.names()) in (80, 81)  # a refresh after the decision brings one more row in
