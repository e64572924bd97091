"""What leaves a review: exports, and examples for the memory."""

from pathlib import Path
from typing import get_args

import pytest
from typer.testing import CliRunner

from capmend.cli import build_app
from capmend.formats import OUTPUT_FORMATS, ReadOptions, read_captions
from capmend.review.schemas import Format
from capmend.review.wording import for_the_page
from tests.review.fake import CAPTIONS, write_jsonl

REVIEWED = ["=Zoë's kite.", "A red boat on a 🌊 lake.", "A red door.", CAPTIONS[3][1], "Nonsense."]


@pytest.fixture
def reviewed(client):
    client.decide("0.png", "retyped", caption=REVIEWED[0])
    client.decide("1.png", "accepted")
    client.decide("2.png", "rejected")
    return client


def exported(client, folder, **body):
    response = client.post("/api/export", json=body)
    assert response.status_code == 200, response.text
    return read_captions(Path(response.json()["path"]), ReadOptions(images=folder)).rows


def run(*arguments):
    return CliRunner().invoke(build_app(["review"]), ["review", *map(str, arguments)])


def test_every_format_reads_back_as_decided(reviewed, captions):
    before = captions.read_bytes()
    assert get_args(Format) == (*OUTPUT_FORMATS, "source")
    for format in get_args(Format):
        assert f'<option value="{format}">' in reviewed.get("/").text
        assert [row.caption for row in exported(reviewed, captions.parent, format=format)] == REVIEWED, format
    assert captions.read_bytes() == before


def test_open_rows_and_other_columns(reviewed, captions):
    rows = exported(reviewed, captions.parent, format="jsonl", undecided="proposed")
    assert (rows[4].caption, rows[4].extra) == ("A blue square.", {"owner": "me", "review_status": "open"})
    rows = exported(reviewed, captions.parent, format="jsonl", undecided="omit")
    assert [row.extra["review_status"] for row in rows] == ["retyped", "accepted", "rejected"]


def test_no_column_of_the_users_is_lost_or_taken_for_capmends(start, captions):
    mine = {"note": "Ask Ann", "doubt": "some", "review_status": "accepted"}
    first_release = {"file_name": "0.png", "caption": "A.", "original": "A.", "edits": [], "fit": 0.9}
    client = start(write_jsonl(captions, [first_release | mine]))
    assert client.row("0.png")["note"] is None
    [row] = exported(client, captions.parent, format="jsonl")
    assert row.extra == mine | {"review_status": "open", "source_review_status": "accepted"}


def test_sidecars_beside_the_images_replace_others_only_when_asked(reviewed, captions):
    mine = captions.with_name("1.txt")
    mine.write_text("Written by hand.")
    reviewed.post("/api/export", json={"format": "txt", "beside_images": True})
    assert mine.read_text() == "Written by hand."
    assert captions.with_name("2.txt").read_text().strip() == "A red door."
    reviewed.post("/api/export", json={"format": "txt", "beside_images": True, "overwrite": True})
    assert mine.read_text().strip() == REVIEWED[1]


@pytest.mark.parametrize("format", ["txt", "imagefolder"])
def test_a_folder_under_review_is_never_overwritten(start, captions, format):
    folder = captions.parent
    captions.unlink()
    source = folder / ("0.txt" if format == "txt" else "metadata.jsonl")
    write_jsonl(source, [{"file_name": "0.png", "text": "A red kite."}])
    before = source.read_bytes()
    client = start(folder)
    client.decide("0.png", "retyped", caption="Mine.")
    refused = client.post("/api/export", json={"format": format, "beside_images": True, "overwrite": True})
    assert "under review" in refused.json()["detail"]
    assert exported(client, folder, format=format)[0].caption == "Mine."
    exported(client, folder, format="csv")
    assert source.read_bytes() == before
    assert start(folder).states()[0] == ("retyped", "Mine.")  # the exports are not mistaken for the input


def test_the_command_line_exports_without_a_page(reviewed, start, captions, tmp_path):
    start.stop()
    assert run(captions, "-o", tmp_path / "out.csv").exit_code == 0
    assert [row.caption for row in read_captions(tmp_path / "out.csv").rows] == REVIEWED
    assert "under review" in str(run(captions, "-o", captions, "--overwrite").exception)


def test_teaching_takes_accepted_captions_and_has_open_rows_checked_again(reviewed, captions, model, memory):
    model.edited.clear()
    assert reviewed.post("/api/memory").json()["message"].startswith("Added 2 images; 2 in all.")
    reviewed.wait_for_checks()
    assert memory.captions() == {"0.png": [REVIEWED[0]], "1.png": [REVIEWED[1]]}
    assert model.loaded == [None, captions.with_name("captions.model")]
    assert model.edited == [REVIEWED[4], REVIEWED[3]]


def test_only_the_caption_that_lost_its_approval_is_untaught(start, captions, memory):
    client = start(write_jsonl(captions, [{"file_name": "0.png", "caption": text} for text in "ABB"]))
    ids = [row["id"] for row in client.rows(order="file")]
    for id in ids:
        client.post("/api/decisions", json={"id": id, "status": "accepted"})
    client.post("/api/memory")
    assert client.post("/api/decisions/undo").json()["untaught"] == 0  # another row approves the same words
    assert client.post("/api/decisions/undo").json()["untaught"] == 1
    assert memory.captions() == {"0.png": ["A"]}


def test_a_caption_undone_while_it_is_being_taught_is_not_kept(reviewed, memory, monkeypatch):
    session, add = reviewed.app.state.review.session, memory.add

    def add_slowly(*arguments, **options):
        session.decide(session.entries[1], "open")
        return add(*arguments, **options)

    monkeypatch.setattr(memory, "add", add_slowly)
    reviewed.post("/api/memory")
    assert list(memory.captions()) == ["0.png"]


def test_the_command_line_saves_to_the_source_only_with_overwrite(reviewed, start, captions):
    start.stop()
    run(captions, "--to", "source")
    assert [row.caption for row in read_captions(captions).rows] == [text for _, text in CAPTIONS]
    assert run(captions, "--to", "source", "--overwrite").exit_code == 0
    assert [row.caption for row in read_captions(captions.parent).rows] == REVIEWED


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("a.csv exists: choose another name, or pass --overwrite (undoable)", "a.csv exists: tick Overwrite"),
        ("/a cannot be written to: name another place with -o", "/a cannot be written to"),
        ("it lies outside; to write there, name its folder with --images", "it lies outside"),
        ("a--b/c-o.jpg: cut short; at byte 3", "a--b/c-o.jpg: cut short; at byte 3"),
    ],
)
def test_the_page_is_told_of_no_option_of_the_command_line(message, shown):
    assert for_the_page(message).removesuffix(" to replace it") == shown
