"""Exports, the source, the memory, new photos, and a server that restarts."""

import os
import urllib.request

from selenium.webdriver import Keys

from tests.review.browsers import until
from tests.review.fake import photo
from tests.review.test_sources import mended


def export(tab, format, expected):
    tab.choose("#export-dialog [name=format]", format)
    tab.click("#export-dialog .primary")
    tab.sees("#export-dialog output", expected)


def test_an_uncaptioned_folder_opens_as_it_was_after_exports_and_a_restart(visit, captions, memory):
    folder = captions.parent
    captions.unlink()
    tab, served = visit(folder)
    for number, text in enumerate(["Rex.", "Tom."]):
        tab.shows(f"{number}.png")
        tab.press("i", text, Keys.ENTER)
    tab.shows("2.png")
    tab.press("m", Keys.ENTER)
    tab.sees(
        "#memory-dialog output", '2 in all. It learnt "Rex". It did not learn "Tom": it is in one image.'
    )
    tab.press(Keys.ESCAPE, "x")
    tab.has("#export-dialog [name=format]", "value", "txt")
    tab.click("[name=beside_images]")
    export(tab, "txt", "Wrote 2 files.")
    tab.choose("[name=undecided]", "proposed")
    export(tab, "caption", "Wrote 5 files.")
    export(tab, "csv", "captions.reviewed.csv")

    served.stop()
    tab.sees("#error", "does not answer")
    served.start()
    tab.has("#error", "textContent", "")
    served.session.decide(served.session.entries[4], "accepted")
    tab.sees("#progress-text", "3 of 5 reviewed")
    tab.press(Keys.ESCAPE, "m")
    tab.sees("#taught", "In the memory: 2 photos")
    assert tab.text("#name") == "photos"


def test_a_table_is_downloaded_like_its_source_and_saved_into_it_with_undo(visit, captions, model):
    source = captions.with_name("mine.csv")
    before = b"Owner,Alt text,Photo\r\nme,A blue boat.,1.png\r\nyou,A red door.,2.png\r\n"
    source.write_bytes(before)
    model.may_edit.clear()
    tab, _ = visit(source)
    tab.shows("1.png")
    tab.press("e", " Mine.", Keys.ENTER)
    tab.shows("2.png")
    tab.press("x")
    tab.has("#export-dialog [name=format]", "value", "source")
    tab.choose("[name=undecided]", "proposed")
    tab.sees("#export-warning", "Not checked, and so with no proposed edit: 1 caption.")
    tab.click("#export-dialog .primary")
    tab.sees("#export-dialog output", "for want of a check: 1 caption")
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        tab.get("output a", "href")
    ) as file:
        assert "mine.reviewed.csv" in file.headers["Content-Disposition"]
        assert file.read() == before.replace(b"boat.", b"boat. Mine.")
    tab.choose("[name=undecided]", "omit")
    tab.has("#export-dialog [name=format]", "value", "csv")
    tab.click("#export-dialog .primary")
    until(lambda: "review_status" in source.with_name("mine.reviewed.csv").read_text())
    assert source.with_name("mine.reviewed.csv").read_text().splitlines() == [
        "Owner,Alt text,Photo,review_status",
        "me,A blue boat. Mine.,1.png,retyped",
    ]

    tab.press(Keys.ESCAPE, "v")
    tab.sees("#source-dialog .listed", "A blue boat.[added: Mine.]")
    assert source.read_bytes() == before
    tab.click("#source-dialog .primary")
    tab.sees("#source-dialog output", "Saved 1 caption, in 1 file.")
    assert source.read_bytes() == before.replace(b"boat.", b"boat. Mine.")
    tab.click("#source-undo")
    tab.sees("#source-dialog output", "Put 1 file back")
    assert source.read_bytes() == before


def test_an_output_corrects_its_source_and_a_withdrawn_caption_leaves_it(
    visit, captions, tmp_path, monkeypatch
):
    def save(expected):
        tab.press("v")
        tab.sees("#source-dialog output", "1 caption would change")
        tab.click("#source-dialog .primary")
        tab.sees("#source-dialog output", expected)
        tab.press(Keys.ESCAPE)

    before = captions.read_text()
    tab, served = visit(mended(captions, tmp_path / "out"), enabled=False)
    tab.shows("0.png")
    tab.press("e", " Mine.", Keys.ENTER)
    tab.shows("1.png")
    with monkeypatch.context() as patch:
        patch.setattr(os, "access", lambda path, _: path != captions)  # root may write to any file
        tab.press("v")
        tab.sees("#source-dialog output", "Nothing can be saved.")
        tab.sees("#source-dialog output", "it is read-only")
        tab.press(Keys.ESCAPE)
    save("Saved 1 caption")
    assert captions.read_text() == before.replace("kite.", "kite. Mine.")
    served.restart()
    tab.press("u")
    tab.shows("0.png")
    save("Saved 1 caption")
    assert captions.read_text() == before
    served.restart()
    tab.press("y")
    tab.sees("#status", "Redone: 0.png retyped.")


def test_overwrite_holds_for_one_export_and_a_failed_one_offers_no_download(visit, captions, monkeypatch):
    tab, served = visit(captions)
    tab.shows("4.png")
    tab.press("x")
    tab.click("[name=overwrite]")
    export(tab, "txt", "Wrote 5 files.")
    captions.with_name("captions.reviewed-txt").joinpath("0.txt").write_text("By hand.")
    export(tab, "txt", "Kept 1 caption")
    export(tab, "source", "Download")
    served.session.decide(served.session.entries[1], "accepted")
    monkeypatch.setattr(os, "access", lambda path, _: path != captions.with_name("captions.reviewed.jsonl"))
    export(tab, "source", "Nothing was exported")
    assert (tab.get("#export-dialog output", "className"), tab.text("output a")) == ("failed", "")


def test_a_damaged_image_is_among_the_problems_without_a_model(visit, captions):
    captions.with_name("3.png").write_text("not a picture")
    tab, _ = visit(captions, enabled=False)
    tab.shows("0.png")
    tab.choose("[name=kind]", "problem")
    tab.shows("3.png")
    tab.sees("#findings", "not an image")


def test_a_repeated_sidecar_export_drops_what_was_undone_and_keeps_what_was_changed_by_hand(visit, captions):
    folder = captions.parent
    captions.unlink()
    for number in range(5):
        (folder / f"{number}.png.txt").write_text(f"Thing {number}.")
    tab, served = visit(folder)
    for entry in served.session.entries[:3]:
        served.session.decide(entry, "accepted")
    tab.sees("#progress-text", "3 of 5")
    tab.press("x")
    tab.choose("[name=undecided]", "omit")
    export(tab, "txt", "Wrote 3 files.")
    assert tab.get("[name=beside_images]", "disabled")
    out = folder.with_name("photos.reviewed-txt")
    (out / "0.png.txt").write_text("By hand.")
    served.session.undo()
    export(tab, "txt", "Removed 1 file")
    assert "Tick Overwrite" in tab.text("#export-dialog output") and "--" not in tab.text("#export-dialog")
    assert {path.name: path.read_text().strip() for path in out.glob("*.txt")} == {
        "0.png.txt": "By hand.",
        "1.png.txt": "Thing 1.",
    }


def test_the_memory_says_what_it_learnt_and_follows_the_decisions(visit, captions, memory):
    tab, served = visit(captions)
    tab.shows("4.png")
    tab.press("m", Keys.ENTER)
    tab.sees("#memory-dialog output", "accept or retype a caption first")
    for entry in served.session.entries[:3]:
        served.session.decide(entry, "accepted")
    tab.press(Keys.ENTER)
    tab.sees("#memory-dialog output", "No new word was learnt")
    tab.press(Keys.ENTER)
    tab.sees("#memory-dialog output", "already held all these captions")
    tab.click('[aria-label="Remove 0.png"]')
    tab.sees("#taught", "In the memory: 2 photos")
    tab.has("#memory-dialog", "contains(document.activeElement)", True)
    tab.press(Keys.ESCAPE)
    tab.sees("#progress-text", "3 of 5")
    tab.press("u")
    tab.sees("#status", "Undone: accepting 2.png. It is open again. 1 caption taken out of the memory.")
    assert list(memory.captions()) == ["1.png"]
    tab.choose("[name=status]", "accepted")
    tab.shows("1.png")
    tab.press("r")
    tab.sees("#status", "1 caption taken out of the memory.")
    assert memory.captions() == {}


def test_each_new_photo_gets_its_own_answer(visit, captions, model, tmp_path):
    tab, _ = visit(captions)
    tab.shows("4.png")
    tab.driver.execute_script(
        "const dataTransfer = new DataTransfer();"
        "dataTransfer.items.add(new File([new Uint8Array(arguments[0])], 'new.png'));"
        "document.body.dispatchEvent(Object.assign(new Event('drop', { bubbles: true }), { dataTransfer }));",
        list(photo("green")),
    )
    tab.sees("#photo-dialog output", "A green square.")
    model.may_edit.clear()
    tab.find("[name=draft]").send_keys("A red van", Keys.ENTER, " and a unicorn.", Keys.ENTER)
    model.may_edit.set()
    tab.sees("#photo-dialog output", "A [removed: red][added: green] van and a unicorn.")
    tab.sees("#photo-dialog output", "before these edits, the caption was 85% likely to hold something false")
    (tmp_path / "next.png").write_bytes(photo("blue"))
    tab.find("[name=photo]").send_keys(str(tmp_path / "next.png"))
    tab.sees("#photo-dialog output", "A blue square.")
    assert tab.get("[name=draft]", "value") == ""


def test_an_empty_list_says_why_and_offers_a_way_on(visit, captions):
    tab, _ = visit(captions)
    tab.shows("4.png")
    tab.choose("[name=status]", "retyped")
    tab.sees("#empty", "No caption is retyped yet 5 captions to review.")
    assert "Export" not in tab.get("#empty", "innerText")
    tab.press("/", "kite")
    tab.sees("#empty", "No caption that you retyped has “kite”. Without the filters, the search finds 1.")
    tab.click("#empty button", "Show those")
    tab.shows("0.png")
