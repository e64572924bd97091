"""The commands, from a source to the same source, with a model that sees the words in an image file."""

import io
import json
from pathlib import Path
from types import SimpleNamespace

from PIL import Image

from capmend.formats import read_captions
from tests.runs import harness
from tests.runs.fake import FakeModel
from tests.runs.harness import logged, make, rows

cli, command, workplace = harness.cli, harness.command, harness.workplace

PAGE = '<img src="a.jpg" alt="A yeti.">\n<img src="a.jpg">\n<img src="a.jpg" alt="">\n'


def test_a_site_gets_its_missing_alt_texts_and_then_its_wrong_ones_mended(cli):
    make({"site/a.jpg": "dog", "site/p.html": PAGE})
    page = Path("site/p.html")
    assert "site/p.html:2: 'A dog.'" in cli("caption", "site", "--to", "source", "--dry-run").err
    assert page.read_text() == PAGE
    assert cli("caption", "site", "--to", "source").status == 0
    filled = PAGE.replace('"a.jpg">', '"a.jpg" alt="A dog.">')
    assert page.read_text() == filled
    assert "--overwrite" in cli("edit", "site", "--to", "source").err
    assert cli("edit", "site", "--to", "source", "-o", "copy").status == 0
    assert cli("edit", page, "--to", "source", "--overwrite").status == 0
    assert page.read_text() == Path("copy/p.html").read_text() == filled.replace("yeti", "dog")
    assert [cli("undo", "site").status for _ in range(3)] == [0, 0, 1]
    assert page.read_text() == PAGE


def test_conversations_are_written_back_whole(cli):
    turns = [{"from": "human", "value": "<image>A yeti?"}, {"from": "gpt", "value": "A yeti."}]
    text = json.dumps([{"image": "a.jpg", "conversations": turns}, {"conversations": turns}], indent=1)
    make({"a.jpg": "dog", "llava.json": text})
    for _ in range(2):
        assert cli("edit", "llava.json", "-o", "clean.json").status == 0
        assert Path("clean.json").read_text() == text.replace("A yeti.", "A dog.", 1)
    assert "is the input" in cli("edit", "llava.json", "-o", "llava.json", "--overwrite").err
    assert rows(cli("edit", "llava.json").out)[0]["original"] == "A yeti."


def test_a_caption_inside_a_photo_is_kept_and_changed_only_when_asked(cli, monkeypatch):
    monkeypatch.setattr(FakeModel, "see", lambda self, images: (SimpleNamespace(key="dog") for _ in images))
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x010E] = "A yeti."
    Image.new("RGB", (8, 8)).save(file, "JPEG", exif=exif)
    Path("a.jpg").write_bytes(file.getvalue())
    for path in (".", "a.jpg"):
        assert "existing captions, kept" in cli("caption", path, "--to", "xmp").err
    assert "--overwrite" in cli("edit", ".", "--to", "embedded").err
    assert (logged("load"), list(Path().iterdir())) == ([], [Path("a.jpg")])
    assert cli("edit", ".", "--to", "embedded", "-o", "../copies").status == 0
    assert Path("a.jpg").read_bytes() == file.getvalue()
    assert cli("edit", ".", "--to", "embedded", "--overwrite").status == 0
    assert Path("a.jpg").read_bytes() == Path("../copies/a.jpg").read_bytes()
    assert read_captions(Path("a.jpg")).rows[0].caption == "A dog."


def test_a_photo_with_no_caption_gets_the_sidecar_that_its_neighbours_have(cli):
    make({"p/a.jpg": "dog", "p/b.jpg": "cat", "p/a.caption": "A yeti."})
    assert cli("edit", "p", "--to", "source", "--overwrite").status == 0
    assert [Path(f"p/{stem}.caption").read_text() for stem in "ab"] == ["A dog.\n", "A cat.\n"]
    make({"q/a.jpg": "dog"})
    assert "--to txt, xmp or embedded" in cli("caption", "q", "--to", "source").err


def test_a_shared_sidecar_is_named_on_every_run(cli):
    make({"p/a.jpg": "dog", "p/a.png": "cat"})
    for paths in (["p"], ["p"], ["p/a.png"]):
        result = cli("caption", *paths, "--to", "txt")
        assert (result.status, "share" in result.err) == (3, True)


def test_options_for_folders_json_and_sidecar_names(cli):
    make({"p/a.jpg": "dog", "p/drafts/b.jpg": "cat", "p/index.html": "<img src=drafts/b.jpg>"})
    result = cli("caption", "p", "--to", "xmp", "--xmp-name", "photo.xmp", "--exclude", "drafts")
    assert (list(Path("p").rglob("*.xmp")), "excluded (1)" in result.err) == ([Path("p/a.xmp")], True)
    lists = {"old": [{"image": "a.jpg", "text": "Old."}], "new": [{"image": "a.jpg", "text": "A yeti."}]}
    make({"c.json": json.dumps(lists)})
    assert rows(cli("edit", "c.json", "--rows", "new").out)[0]["caption"] == "A dog."


def test_a_hook_may_name_several_pages_and_pages_without_images(cli):
    make({"a.jpg": "dog", "p.html": PAGE, "docs/q.md": "\n![A yeti.](../a.jpg)", "r.md": "Hi", "s.md": "Hi"})
    assert (cli("check", "r.md", "s.md").status, logged("load")) == (0, [])
    found = rows(cli("check", "p.html", "docs/q.md", "r.md").out)
    assert [(row["page"], row["line"]) for row in found] == [("p.html", 1), ("p.html", 2), ("docs/q.md", 2)]
    assert cli("edit", "p.html", "docs/q.md", "--to", "source", "--overwrite").status == 0
    assert Path("docs/q.md").read_text() == "\n![A dog.](../a.jpg)"
    assert "is the input" in cli("check", "p.html", "r.md", "-o", "p.html", "--to", "csv", "--overwrite").err


def test_a_sidecar_that_could_not_be_read_is_neither_replaced_nor_called_missing(cli):
    make({"a.jpg": "dog", "b.jpg": "dog"})
    unread = "A café.".encode("utf-16")
    Path("a.txt").write_bytes(unread)
    assert "not UTF-8" in cli("check", ".").err
    Path("b.txt").write_text("A yeti.")
    for command in ("edit", "caption"):
        for to in ("source", "txt"):
            assert cli(command, ".", "--to", to, "--overwrite").status == 3
            assert Path("a.txt").read_bytes() == unread
    assert "dog" in Path("b.txt").read_text()
