import json
from pathlib import Path

import pytest

from tests.runs.harness import collection, logged, make, rows, table


def test_each_caption_gets_a_row_in_order_whatever_became_of_its_image(cli):
    make({"pics/a.jpg": "dog", "pics/b.jpg": "broken", "pics/c.jpg": "cat", "pics/unlisted.jpg": "cow"})
    given = [
        ("c.jpg", "Anna's  yeti 🐈"),
        ("a.jpg", " A dog. "),
        ("a.jpg", "Nonsense."),
        ("gone.jpg", "A yeti."),
        ("b.jpg", "A yeti."),
        ("c.jpg", ""),
    ]
    table("in.jsonl", *({"file_name": name, "text": text, "n": n} for n, (name, text) in enumerate(given)))
    result = cli("edit", "in.jsonl", "--images", "pics")
    got = rows(result.out)
    assert result.status == 3
    assert [(row["file_name"], row["original"]) for row in got] == given
    assert [claim["text"] for claim in got[0].pop("claims")] == ["Anna", "yeti"]
    assert got[0] == {
        "file_name": "c.jpg",
        "caption": "Anna's  cat 🐈",
        "original": "Anna's  yeti 🐈",
        "edits": [{"span": [8, 12], "old": "yeti", "new": "cat", "confidence": 0.6667, "kind": "repair"}],
        "fit": 0.25,
        "flagged": False,
        "suggestion": None,
        "doubt": 0.9,
        "note": None,
        "n": 0,
    }
    assert [row["caption"] for row in got[1:]] == [" A dog. ", "Nonsense.", "A yeti.", "A yeti.", "A cat."]
    assert [row.get("error") for row in got[2:]] == [None, "image not found", "not an image", None]
    assert (got[2]["flagged"], got[2]["suggestion"]) == (True, "A dog.")
    assert (got[3]["edits"], got[3]["fit"], got[3]["n"]) == ([], None, 3)
    for line in (
        "1 flagged, with a suggestion, 1 left as they were, 1 mended, 1 written afresh",
        "Captions without an image (1): gone.jpg",
        "to be written afresh (1): c.jpg",
        "left out (1): pics/unlisted.jpg",
    ):
        assert line in result.err


def test_an_image_with_many_captions_is_read_once_across_batches(cli):
    collection(20)
    table("in.jsonl", *({"file_name": f"{n // 5:03}.jpg", "caption": f"A yeti, {n}."} for n in range(100)))
    got = rows(cli("edit", "in.jsonl").out)
    assert [row["caption"] for row in got] == [f"A dog{n // 5}, {n}." for n in range(100)]
    assert len(logged("see")) == 20


def test_a_column_with_one_of_our_names_survives_and_our_own_are_renewed(cli):
    make({"b.jpg": "dog"})
    table("in.jsonl", *({"file_name": f"{stem}.jpg", "caption": "A yeti.", "fit": "slim"} for stem in "ab"))
    cli("edit", "in.jsonl", "-o", "once.jsonl")
    make({"a.jpg": "cat"})
    first, second = rows(cli("edit", "once.jsonl").out)
    assert first.keys() == second.keys()
    assert (first["caption"], first["source_fit"], "error" in first) == ("A cat.", "slim", False)
    assert (second["original"], second["edits"], second["fit"]) == ("A dog.", [], 0.75)


@pytest.mark.parametrize("source", ["set/captions.csv", "set"])
def test_the_input_is_never_overwritten(cli, source):
    make({"set/a.jpg": "dog", "set/captions.csv": "image,caption\na.jpg,A yeti.\n"})
    result = cli("edit", source, "-o", "set/../set/captions.csv", "--overwrite")
    assert result.status == 1
    assert "is the input" in result.err
    assert "yeti" in Path("set/captions.csv").read_text()


def test_sidecars_are_mended_in_place_only_when_asked(cli):
    collection(3, "A yeti.")
    make({"photos/001.txt": "\ufeffA dog.\r\n"})
    Path("photos/002.txt").write_bytes(b"Caf\xe9")
    before = {path: path.read_bytes() for path in Path("photos").glob("*.txt")}

    refused = cli("edit", "photos", "--to", "txt")
    assert (refused.status, logged("load")) == (1, [])
    assert "--overwrite" in refused.err
    cli("edit", "photos", "--to", "txt", "-o", "copy")
    assert Path("copy/000.txt").read_text() == "A dog0.\n"
    assert {path: path.read_bytes() for path in before} == before

    assert cli("edit", "photos", "--to", "txt", "--overwrite").status == 3
    assert {path: path.read_bytes() for path in before} == before | {Path("photos/000.txt"): b"A dog0.\n"}
    cli("undo", "photos")
    assert {path: path.read_bytes() for path in before} == before


def test_coco_results_keep_their_ids(cli):
    make({"val/COCO_val2014_000000000042.jpg": "dog", "in.json": '[{"image_id": 42, "caption": "a yeti"}]'})
    assert cli("edit", "in.json", "--images", "val", "-o", "out.json").status == 0
    (row,) = json.loads(Path("out.json").read_text())
    assert (row["image_id"], row["caption"]) == (42, "a dog")


@pytest.mark.parametrize("out", ["out.csv", "out.tsv", "out.parquet", "out.json"])
def test_every_table_that_edit_writes_can_be_edited_again(cli, out):
    make({"a.jpg": "dog"})
    table("in.jsonl", *({"file_name": name, "caption": "=yeti, yeti"} for name in ("a.jpg", "gone.jpg")))
    assert cli("edit", "in.jsonl", "-o", out).status == 3
    assert [row["caption"] for row in rows(cli("edit", out).out)] == ["=dog, dog", "=yeti, yeti"]
