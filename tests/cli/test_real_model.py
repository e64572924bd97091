"""The commands with the starter model, on real photos."""

import shutil
import sys
from importlib.resources import files
from pathlib import Path

import pytest

import capmend
from tests.runs.harness import make, rows

SAMPLES = files("skimage") / "data"


def test_the_commands_give_what_the_library_gives(command):
    make({"photos/archive.png": "PK\x03\x04"})
    photos = [shutil.copy(SAMPLES / name, "photos") for name in ("chelsea.png", "coffee.png")]
    model = capmend.load()

    result = command("caption", "photos", "-o", "out.jsonl")
    captions = [row["caption"] for row in rows(Path("out.jsonl").read_text())]
    assert result.status == 3
    assert "archive.png: not an image" in result.err
    assert captions == [own.caption for own in model.caption(photos)]

    drafts = ["A close up of a dog with green eyes.", ""]
    make({"in.csv": f"image,caption\nchelsea.png,{drafts[0]}\ncoffee.png,\n"})
    for mode in ("careful", "rewrite"):
        got = rows(command("edit", "in.csv", "--images", "photos", "--mode", mode).out)
        for row, edited in zip(got, model.edit(photos, drafts, mode=mode), strict=True):
            assert (row["caption"], row["fit"]) == (edited.caption, pytest.approx(edited.fit, abs=1e-4))
            assert [tuple(edit["span"]) for edit in row["edits"]] == [edit.span for edit in edited.edits]


def test_the_demo_captions_and_mends(command):
    result = command("demo")
    assert result.status == 0
    assert "A [?dog?] is sleeping" in result.out
    assert "[-blue-]{+red+} motorcycle" in result.out
    assert "cat" in result.out.partition("Captions")[2].splitlines()[1]
    assert "[- A dog is sleeping near the front wheel.-]" in result.out
    assert "  A close-up of a tabby cat with green eyes, a pink nose and long white whiskers." in result.out
    assert "[-Sure! Here is a caption: -]A cup" in result.out


def test_the_demo_names_its_extra(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "skimage", None)
    result = command("demo")
    assert (result.status, result.out) == (1, "")
    assert "pip install 'capmend[demo]'" in result.err
