"""What the page is given to show: order, filters, diffs, and the background check."""

import json
from dataclasses import asdict, replace

import pytest

from capmend.errors import CapmendError
from capmend.formats import Destination, read_captions
from capmend.formats.writing import write_captions
from tests.review.fake import CAPTIONS, photo, write_jsonl


def names(rows):
    return "".join(row["file_name"][0] for row in rows)


def test_a_plain_file_is_checked_and_put_worst_first(client):
    assert names(client.rows()) == "41230"
    assert names(client.rows(order="confidence")) == "12304"
    assert names(client.rows(order="file")) == "01234"
    boat = client.row("1.png")
    assert (boat["fit"], boat["confidence"]) == (0.05, 0.95)
    assert [(piece["kind"], piece["text"]) for piece in boat["diff"]] == [
        ("same", "A "),
        ("removed", "blue"),
        ("added", "red"),
        ("same", " boat on a 🌊 lake."),
    ]
    flagged = client.row("4.png")
    assert (flagged["flagged"], flagged["proposed"], flagged["confidence"]) == (True, "A blue square.", None)


def test_filters_and_search(client):
    client.decide("0.png", "retyped", caption="Die STRASSE zum Cafe\u0301")
    for query, expected in [
        ({"status": "open"}, "4123"),
        ({"kind": "flagged"}, "4"),
        ({"kind": "unchanged"}, "0"),
        ({"kind": "edited", "search": "DOOR green"}, "2"),
        ({"search": "straße"}, "0"),
        ({"search": "cafe"}, "0"),
        ({"search": "CAFÉ"}, "0"),
        ({"search": "bôat"}, "1"),
        ({"search": "3.png"}, "3"),
        ({"search": ".*"}, ""),
        ({"confidence": 0.8}, "12"),
    ]:
        assert names(client.rows(**query)) == expected, query


def test_pages_skip_nothing_while_rows_are_decided(client):
    seen, query = [], {"status": "open", "limit": 2}
    while page := client.rows(**query):
        seen += page
        client.decide(page[-1]["file_name"], "rejected")
        query["after"] = page[-1]["id"]
    assert names(seen) == "41230"


def test_checks_are_kept_and_redone_only_for_what_changed(start, captions, model):
    start(captions)
    model.edited.clear()
    (captions.parent / "0.png").write_bytes(photo("red"))
    captions.write_text(captions.read_text().replace("door", "gate"))
    client = start(captions)
    assert model.edited == ["A red gate.", "A green kite."]
    assert client.row("0.png")["proposed"] == "A red kite."
    assert client.row("1.png")["fit"] == 0.05


def test_bad_images_are_named_and_the_rest_are_checked(start, captions):
    (captions.parent / "1.png").write_text("not a picture")
    (captions.parent / "2.png").unlink()
    client = start(captions)
    assert {row["file_name"]: row["problem"] for row in client.rows(kind="problem")} == {
        "1.png": "not an image in a format that capmend reads",
        "2.png": "the image was not found",
    }
    assert names(client.rows()) == "43012"


def test_the_review_goes_on_when_the_model_does_not_load(start, captions, monkeypatch):
    def load(*_, **__):
        raise CapmendError("no encoder")

    monkeypatch.setattr("capmend.pipeline.load", load)
    client = start(captions)
    assert "no encoder" in client.get("/api/summary").json()["checking"]["problem"]
    assert client.decide("1.png", "accepted").json()["rows"][0]["caption"] == CAPTIONS[1][1]
    assert client.post("/api/caption", content=photo("red")).status_code == 503


def test_no_model_loads_none(start, captions, model):
    client = start(captions, enabled=False)
    assert not any(row["checked"] for row in client.rows())
    assert "--no-model" in client.post("/api/caption", content=photo("red")).json()["detail"]
    assert model.loaded == []


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "tsv", "json", "parquet"])
def test_the_output_of_edit_reads_the_same_in_every_format(start, captions, model, suffix):
    expected = start(captions).rows()
    rows = read_captions(captions).rows
    results = map(asdict, model.edit([row.image for row in rows], [row.caption for row in rows]))
    columns = ("original", "edits", "fit", "flagged", "suggestion", "doubt", "claims", "note")
    mended = [
        replace(row, caption=result["caption"], extra=json.loads(json.dumps({c: result[c] for c in columns})))
        for row, result in zip(rows, results, strict=True)
    ]
    path = captions.with_name(f"mended.{suffix}")
    write_captions(mended, Destination(path))
    model.loaded.clear()
    assert start(path).rows() == expected
    assert model.loaded == []


def test_the_output_of_check_opens_with_its_claims_unless_a_caption_was_changed_since(start, captions, model):
    [result] = model.edit([photo("red")], ["A unicorn."])
    found = {"file_name": "1.png", "doubt": result.doubt, "claims": list(map(asdict, result.claims))}
    model.edited.clear()
    client = start(write_jsonl(captions, [found | {"caption": text} for text in ("A unicorn.", "A ghost.")]))
    assert [[one["old"] for one in row["findings"]] for row in client.rows()] == [["unicorn"], ["ghost"]]
    assert model.edited == ["A ghost."]


@pytest.mark.parametrize("edits", [[{"span": [2, 5], "old": "red", "new": "x", "confidence": 1}], "?", 3])
def test_edits_that_do_not_give_the_caption_lend_it_no_confidence(start, captions, edits):
    record = {"file_name": "0.png", "original": "A red kite.", "caption": "A pink kite.", "edits": edits}
    [row] = start(write_jsonl(captions, [record])).rows()
    assert (row["proposed"], row["confidence"]) == ("A pink kite.", None)
