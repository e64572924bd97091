"""Deciding claim by claim."""

from selenium.webdriver import Keys

from tests.review.browsers import until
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
    tab.driver.refresh()
    tab.shows("1.png")
    tab.press("u")
    tab.sees("#caption", "The sky is blue. A horse and a [removed: unicorn][added: pony]")
    assert "was right" not in tab.text("#notes") and tab.text("#stage-notes") == ""


def test_an_offer_starts_untaken_and_fixes_of_a_kind_are_taken_together(visit):
    thought = "<think>Hm.</think> "
    tab, served = visit([("red", text) for text in (f"{thought}I see a lion.", f"{thought}A van.", "A van.")])
    tab.shows("0.png")
    tab.choose("[name=kind]", "chatter")
    tab.sees("#notes", "2 captions found")
    for again in (True, False):
        tab.click("nav button", "Take fixes")
        tab.sees("#fixes-dialog output", "2 captions would be fixed")
        tab.sees("#fixes-dialog output", "1 would stay open")
        tab.press(Keys.ENTER)
        tab.sees("#status", "Saved: 2 captions fixed.")
        if again:
            tab.press("u")
            tab.sees("#status", "Undone: 2 captions")
            tab.sees("#progress-text", "0 of 3")
    tab.shows("0.png")
    tab.sees("#caption", "[removed: <think>Hm.</think> ]I see a [doubted: lion].")
    assert tab.get("#caption mark", "dataset.offer") == "→ an otter"
    tab.press("l", "t")
    tab.sees("#caption", "[added: an otter]")
    tab.shows("0.png")
    tab.press("a")
    tab.sees("#progress-text", "2 of 3")
    assert served.decided() == {"0.png": ("accepted", "I see an otter."), "1.png": ("accepted", "A van.")}


def test_delete_opens_the_text_if_no_cut_is_clean_and_leaves_a_flagged_row_alone(visit):
    tab, served = visit([("red", "Nonsense."), ("red", "A unicorn in a creek throwing a rock.")])
    tab.shows("0.png")
    tab.choose("[name=order]", "file")
    tab.sees("#status", "2 captions found")
    tab.shows("0.png")
    tab.press("d")
    tab.sees("#status", "no phrase to delete")
    tab.press("j")
    tab.shows("1.png")
    tab.press("d")
    tab.sees("#status", "Type the caption")
    tab.press("boy", Keys.ESCAPE)
    tab.sees("#stage-notes", "Typed, not saved: A boy in a creek")
    tab.press("e", Keys.ENTER)
    tab.shows("0.png")
    assert served.decided() == {"1.png": ("retyped", "A boy in a creek throwing a rock.")}


def test_on_a_phone_a_phrase_is_typed_in_sight_and_neither_escape_nor_accept_loses_it(visit):
    calm = "The water is calm. " + " ".join(f"Tree {n} stands on the far bank." for n in range(14))
    tab, served = visit([("red", f"I see a unicorn. {calm}")], size=(390, 720))
    tab.shows("0.png")
    tab.click("#findings button", "Change")
    tab.press("pony")
    assert tab.is_on_screen("#phrase-box")
    tab.resize((390, 380))  # as by the keyboard
    until(lambda: tab.is_on_screen("#phrase-box"))
    tab.press(Keys.ESCAPE)
    tab.sees("#caption", "[doubted: unicorn]")
    tab.press("c")
    tab.has("#phrase-box", "value", "pony")
    tab.js("$('#accept').scrollIntoView({ block: 'center' })")
    tab.click("#accept")
    tab.sees("#empty", "Every caption is reviewed")
    assert served.decided() == {"0.png": ("retyped", f"I see a pony. {calm}")}


def test_a_row_is_not_called_clean_if_it_is_doubted_as_a_whole_or_was_not_checked(visit, captions):
    row = {"file_name": "0.png", "claims": []}
    found = [{"doubt": 0.9}, {"doubt": 0.1}, {"doubt": 0, "note": "text only"}, {"doubt": None}]
    tab, served = visit(
        write_jsonl(captions, [row | one | {"caption": f"Van {n}."} for n, one in enumerate(found)])
    )
    tab.sees("#findings", "taken together the caption is 90% likely")
    tags = tab.js("[...document.querySelectorAll('#queue .tag')].map((node) => node.textContent)")
    assert tags == ["Doubted as a whole", "Nothing doubted", "Not checked", "Not checked"]
    for entry in served.session.entries:
        served.session.decide(entry, "rejected")
    tab.driver.get(served.url + "#status=open")
    tab.click("#empty button", "Export")
    served.session.undo()
    tab.has("#empty", "hidden", True)
    tab.press(Keys.ESCAPE)
    tab.has("#main", "contains(document.activeElement)", True)


def test_by_mouse_an_edit_is_refused_and_phrases_with_none_are_deleted_or_declared_true(visit):
    tab, served = visit([("red", "A blue ghost. A horse and a unicorn stand on the shore.")])
    tab.click("#findings button", "Refuse")
    tab.sees("#caption", "A blue ")
    tab.click("#caption mark", "ghost")
    tab.click("#findings button", "It's true")
    tab.sees("#caption", "A blue ghost.")
    tab.click("#findings .opener", "unicorn")
    tab.click("#findings button", "Delete")
    tab.sees("#findings", "Deleted")
    tab.shows("0.png")
    tab.click("#accept")
    tab.sees("#empty", "Every caption is reviewed")
    assert served.decided() == {"0.png": ("accepted", "A blue ghost. A horse stands on the shore.")}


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
    tab, served = visit(
        [("red", " ".join(f"A ghost by door {n}." for n in range(12))), ("red", "One ghost.")]
    )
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
