"""Deciding claim by claim."""

from selenium.webdriver import Keys

from tests.review.fake import LONG, write_jsonl


def test_each_phrase_is_decided_by_key_and_the_caption_is_saved_as_it_reads(visit):
    tab, served = visit([("red", LONG), ("red", "A red boat.")])
    tab.shows("0.png")
    assert tab.text("#caption") == (
        "A [removed: blue][added: red] boat lies[removed: beside a bench]. The sky is [removed: blue]"
        "[added: red]. A horse and a [doubted: unicorn] stand on the shore."
    )
    tab.sees("#findings", "It is red, not blue.")
    tab.sees("#legend", "doubted")
    tab.press("l")
    tab.sees("#findings", "No bench is seen.")
    assert "not blue" not in tab.text("#findings")
    tab.press("s", "t", Keys.RIGHT, "s", "l", "c", "po")
    tab.has("#phrase-box", "value", "po")
    tab.press("ny", Keys.ENTER)
    tab.sees("#caption", "The sky is blue. A horse and a [removed: unicorn][added: pony]")
    tab.driver.refresh()
    tab.shows("0.png")
    tab.press("a")
    tab.shows("1.png")
    caption = "A red boat lies. The sky is blue. A horse and a pony stand on the shore."
    assert served.decided() == {"0.png": ("retyped", caption)}
    tab.sees("#notes", "The check was right about 3 of 4 doubted phrases (75%).")
    tab.press("u")
    tab.sees("#caption", "The sky is blue. A horse and a [removed: unicorn][added: pony]")
    assert "was right" not in tab.text("#notes")


def test_by_mouse_an_edit_is_refused_and_phrases_with_none_are_deleted_or_declared_true(visit):
    tab, served = visit([("red", "A blue ghost. A horse and a unicorn.")])
    tab.click("#findings button", "Refuse")
    tab.sees("#caption", "A blue ")
    tab.click("#caption mark", "ghost")
    tab.click("#findings button", "It's true")
    tab.sees("#caption", "A blue ghost.")
    tab.click("#findings .opener", "unicorn")
    tab.click("#findings button", "Delete")
    tab.sees("#caption del:last-of-type", "unicorn")
    tab.shows("0.png")
    tab.click("#accept")
    tab.sees("#empty", "Every caption is reviewed")
    assert served.decided() == {"0.png": ("accepted", "A blue ghost. A horse.")}


def test_a_flagged_row_is_retyped_from_its_original_or_from_the_models_caption(visit, captions):
    tab, served = visit(captions)
    tab.shows("4.png")
    tab.sees("#recall", "<b>Mine</b>")
    tab.press("w")
    tab.has("#attention", "className", "shown")
    tab.press("o")
    tab.has("#typed", "value", "A blue square.")
    tab.click("button", "From the original")
    tab.has("#typed", "value", "Nonsense.")
    tab.press(Keys.ESCAPE, "i", " Or not.", Keys.ENTER)
    tab.shows("1.png")
    tab.sees("#spoken", "A [removed: blue][added: red] boat on a 🌊 lake.")
    assert served.decided() == {"4.png": ("retyped", "Nonsense. Or not.")}
    tab.press("jj")
    tab.sees("#caption", "<script>window.hacked = 1</script> <img src=x")
    assert tab.js("window.hacked") is None
    tab.sees("#recall", "<b>Mine</b>")
    controls = tab.js(
        "[...document.querySelectorAll('button, select, li[id]')].filter((n) => n.checkVisibility())"
    )
    assert len(controls) > 20 and all(control.accessible_name for control in controls)


def test_decisions_move_the_threshold_and_the_page_says_so(visit):
    tab, served = visit([("red", "A ghost. " * 12), ("red", "One ghost.")])
    tab.shows("0.png")
    tab.press("sl" * 12)
    tab.has("#caption", "querySelectorAll('.kept').length", 12)
    tab.press("a")
    tab.shows("1.png")
    tab.sees("#notes", "right about 0 of 12 doubted phrases (0%). It now marks doubts from")
    assert tab.text("#caption") == "One ghost."
    assert served.session.threshold


def test_a_taught_word_is_shown_as_the_users_own_and_can_be_refused(visit, captions):
    edit = {"span": [6, 10], "old": "boat", "new": "skiff", "confidence": 1, "kind": "taught"}
    row = {"file_name": "0.png", "original": "A red boat.", "caption": "A red skiff.", "edits": [edit]}
    tab, served = visit(write_jsonl(captions, [row]))
    tab.sees("#caption", "A red [removed: boat][added: skiff].")
    tab.sees("#findings", "In your words:")
    tab.press("s")
    tab.sees("#findings", "Edit refused")
    assert served.model.edited == []
