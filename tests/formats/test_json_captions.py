"""Captions kept as JSON beside their images. The `json` module says what a changed file holds."""

import json
from dataclasses import replace

import pytest

from capmend.formats import Destination, read_captions
from capmend.formats.writing import write_captions

STRUCTURED = """{
  "subject":"A dog with a ball.",
  "model": "a big dog model", "seed": 1.0e3, "rating": "safe",
  "background": {"objects": ["A red shed.", "A dog bowl."]},
  "negativePrompt": "ugly dog"
}"""


def captions(path):
    return [row.caption for row in read_captions(path).rows]


@pytest.mark.parametrize("name", ["a.txt", "a.caption", "a.json", "a.jpg.json"])
@pytest.mark.parametrize("dress", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_the_describing_strings_are_one_caption_and_only_they_change(tree, mend, name, dress):
    folder = tree("a.jpg", {name: dress(STRUCTURED)})
    assert captions(folder) == captions(folder / name) == ["A dog with a ball.\nA red shed.\nA dog bowl."]
    assert read_captions(folder).notes == []
    assert mend(folder, lambda caption: caption.replace("dog", '"cat"')).problems == []
    assert (folder / name).read_bytes() == dress(STRUCTURED.replace("A dog", r"A \"cat\"")).encode()


@pytest.mark.parametrize(
    ("new", "strings"),
    [
        ("A dog with a bone.\nA dog bowl.", ["A dog with a bone.", "", "A dog bowl."]),
        ("A red shed.\nA bowl.", ["", "A red shed.", "A bowl."]),
        ("Something else entirely.", ["Something else entirely.", "", ""]),
    ],
)
def test_a_line_that_is_cut_empties_its_own_string(tree, mend, new, strings):
    folder = tree("a.jpg", {"a.txt": STRUCTURED})
    mend(folder, lambda _: new)
    stored = json.loads((folder / "a.txt").read_text())
    assert [stored["subject"], *stored["background"]["objects"]] == strings


@pytest.mark.parametrize("name", ["a.txt", "a.json"])
def test_a_short_and_a_long_caption_are_two(tree, mend, name):
    text = json.dumps({"short_caption": "A dog.", "longCaption": "A dog.\n\nIt runs."})
    folder = tree("a.jpg", {name: text})
    assert captions(folder) == ["A dog.", "A dog.\n\nIt runs."]
    mend(folder, lambda caption: caption.replace("dog", "cat"))
    assert (folder / name).read_text() == text.replace("dog", "cat")


@pytest.mark.parametrize("output", [None, "out"])
def test_writing_text_sidecars_keeps_their_json(tree, output):
    folder = tree("a.jpg", "b.jpg", {"a.txt": STRUCTURED, "b.txt": '{"caption": "", "seed": 1}'})
    source = read_captions(folder)
    rows = [replace(row, caption=(row.caption or "New").replace("red", "blue")) for row in source.rows]
    write_captions(rows, Destination(output and folder / output, "txt", overwrite=True), source=source)
    assert (folder / (output or "") / "a.txt").read_text() == STRUCTURED.replace("red", "blue")
    assert (folder / (output or "") / "b.txt").read_text() == '{"caption": "New", "seed": 1}'


def test_other_json_is_no_caption_and_damaged_json_is_named(tree):
    boxes = {"shapes": [{"label": "big dog", "description": "left one"}], "imagePath": "my a.jpg"}
    files = {"a.json": json.dumps(boxes), "b.json": '{"subject": "A d', "c.txt": "{red|blue} dress"}
    dataset = read_captions(tree("a.jpg", "b.jpg", "c.jpg", files))
    assert [(row.file_name, row.caption) for row in dataset.rows] == [
        ("a.jpg", None),
        ("c.jpg", files["c.txt"]),
    ]
    assert "b.json: not valid JSON" in dataset.problems[0]


def test_a_caption_that_is_json_can_be_written(tree, mend):
    folder = tree("a.jpg", {"a.txt": f"```json\n{STRUCTURED}\n```"})
    assert mend(folder, lambda _: STRUCTURED).problems == []
    assert json.loads((folder / "a.txt").read_text()) == json.loads(STRUCTURED)
