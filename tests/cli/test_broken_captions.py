"""`check --text-only`, duplicates and `caption --redo`."""

import subprocess
import sys
from pathlib import Path

import pytest

from capmend.runs.origin import origin_of
from capmend.runs.worker import BATCH
from tests.runs.harness import logged, make, rows, table

REFUSAL = "I'm sorry, but I can't help with identifying people in this image."
CHATTY = "Sure! Here is a caption for the image: A cow in a field."
LONG = "A small animal sits on the lawn in front of an old stone house."


def kinds(result):
    return [[claim["kind"] for claim in row["claims"] if claim["doubted"]] for row in rows(result.out)]


def captioned(*pairs):
    """in.jsonl, with a row for each (what the image shows, caption)."""
    make({f"{n}.jpg": shown for n, (shown, _) in enumerate(pairs)})
    table("in.jsonl", *({"file_name": f"{n}.jpg", "caption": text} for n, (_, text) in enumerate(pairs)))


def files():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_the_text_alone_needs_no_images_and_no_model(cli):
    texts = [REFUSAL, CHATTY, "IMG_4032.jpg", "Sunset, Lisbon"]
    table("in.jsonl", *({"file_name": "gone.jpg", "caption": text} for text in texts))
    result = cli("check", "in.jsonl", "--text-only")
    assert kinds(result) == [["refusal"], ["chatter"], ["placeholder"], []]
    assert rows(result.out)[3]["note"].startswith("text only")
    assert (result.status, logged("load")) == (0, [])
    assert "Findings by kind: 1 refusal, 1 chatter, 1 placeholder." in result.err
    assert cli("check", "in.jsonl", "--text-only", "--fail-above", "75").status == 0
    assert cli("check", "in.jsonl", "--text-only", "--fail-above", "74", "-o", "out.csv").status == 4
    assert origin_of(Path("out.csv")).options.find_images


@pytest.mark.parametrize(("alt", "status"), [('alt="image"', 4), ("", 4), ('alt="A cat"', 0), ('alt=""', 0)])
def test_the_hook_stops_a_placeholder_and_loads_no_torch(alt, status):
    make({"a.jpg": "cat", "a.html": f'<img src="a.jpg" {alt}>', "b.md": "No image."})
    line = [
        "-X",
        "importtime",
        "-m",
        "capmend",
        "check",
        "--text-only",
        "--fail-above",
        "0",
        "a.html",
        "b.md",
    ]
    result = subprocess.run([sys.executable, *line], capture_output=True, text=True, check=False)
    assert result.returncode == status
    assert "torch" not in result.stderr


def test_a_long_caption_on_unlike_images_is_a_duplicate_across_batches(cli):
    between = [("cow", "A cow.")] * BATCH
    captioned(("dog", LONG), *between, ("cat", LONG.upper()))
    assert kinds(cli("check", "in.jsonl")) == [["duplicate"], *[[]] * BATCH, ["duplicate"]]


def test_a_series_of_like_images_may_share_a_caption_and_any_may_share_a_short_one(cli):
    captioned(("dog", LONG), ("dogs", LONG), ("cat", LONG), ("ant", "An animal."), ("cow", "An animal."))
    assert kinds(cli("check", "in.jsonl")) == [[], [], ["duplicate"], [], []]


def test_a_shifted_column_is_flagged_and_left_as_it_was(cli):
    given = [("dog", "A cat and a yeti."), ("cat", "A cow and a yeti."), ("cow", "A cow and a yeti.")]
    captioned(*given, ("ant", "A bee and a yeti."))
    got = rows(cli("edit", "in.jsonl").out)
    assert [row["flagged"] for row in got] == [True, True, False, False]
    assert [(row["caption"], row["edits"]) for row in got[:2]] == [(text, []) for _, text in given[:2]]
    assert not any(claim["fix"] for claim in got[0]["claims"])
    assert "1.jpg" in got[0]["claims"][0]["reasons"][0]


def test_a_resumed_run_forgets_a_duplicate_whose_twin_was_corrected(cli):
    captioned(("dog", LONG), ("cat", LONG), ("broken", "A cow."))
    cli("check", "in.jsonl")
    captioned(("dog", LONG), ("cat", "A cat."), ("cow", "A cow."))
    result = cli("check", "in.jsonl")
    assert "1 from an earlier run" in result.err
    assert kinds(result) == [[], [], []]


@pytest.mark.parametrize("to", ["txt", "source"])
def test_redo_writes_only_what_is_missing_or_flagged_and_can_be_undone(cli, to):
    make({f"{name}.jpg": name for name in ("ant", "bee", "cat", "cow", "dog", "elk", "fox", "hen")})
    make({"ant.txt": REFUSAL, "bee.txt": "image", "cat.txt": LONG, "dog.txt": LONG, "cow.txt": CHATTY})
    Path("elk.txt").write_bytes(b"\xef\xbb\xbf An  elk. \r\n")
    Path("fox.txt").write_bytes(b"\x81\x8d\x00\xff")
    before = files()
    result = cli("caption", ".", "--to", to, "--redo")
    changed = {name: data.strip() for name, data in files().items() if data != before.get(name)}
    assert changed == {f"{name}.txt": f"A {name}.".encode() for name in ("ant", "bee", "cat", "dog", "hen")}
    assert "`capmend edit` can mend (1): cow.jpg" in result.err
    cli("undo", ".")
    assert files() == before


def test_redo_keeps_every_other_byte_of_a_page_and_every_other_line_of_a_sidecar(cli):
    page = "<img alt='image' src=a.jpg>\n<img  alt='Mine &amp; yours' src=a.jpg>"
    make(
        {"site/a.jpg": "dog", "site/a.html": page, "set/a.jpg": "dog", "set/a.txt": "Mine.\nimage\nYours.\n"}
    )
    cli("caption", "site/a.html", "--to", "source", "--redo")
    cli("caption", "set", "--format", "lines", "--to", "txt", "--redo")
    assert Path("site/a.html").read_text() == page.replace("image", "A dog.")
    assert Path("set/a.txt").read_text() == "Mine.\nA dog.\nYours.\n"


@pytest.mark.parametrize("where", [[], ["-o", ".", "--overwrite"]])
def test_redo_replaces_no_caption_that_it_did_not_read(cli, where):
    captioned(("dog", REFUSAL), ("cat", None))
    make({"0.txt": "Mine.", "1.txt": "Mine."})
    before = files()
    cli("caption", "in.jsonl", "--to", "txt", "--redo", *where)
    assert files() == before


@pytest.mark.parametrize(("first", "written"), [(REFUSAL, "A dog."), ("Mine.", "Mine.")])
def test_redo_gives_a_table_every_row(cli, first, written):
    captioned(("cow", "My cow."), ("dog", first), ("cat", "My cat."))
    cli("caption", "in.jsonl", "--redo", "-o", "out.jsonl")
    for text in (Path("out.jsonl").read_text(), cli("caption", "in.jsonl", "--redo").out):
        assert [row["caption"] for row in rows(text)] == ["My cow.", written, "My cat."]


def test_redo_of_an_imagefolder_keeps_an_images_other_captions_and_adds_new_images(cli):
    make({"a.jpg": "dog", "b.jpg": "cat"})
    table("metadata.jsonl", {"file_name": "a.jpg", "text": "Mine."}, {"file_name": "a.jpg", "text": REFUSAL})
    cli("caption", ".", "--to", "imagefolder", "--redo")
    assert [row["text"] for row in rows(Path("metadata.jsonl").read_text())] == ["Mine.", "A dog.", "A cat."]


@pytest.mark.parametrize(
    "source", ["https://example.com/a.jpg", "{{page.cover}}", "data:image/gif;base64,R0lG"]
)
def test_the_text_of_an_image_that_cannot_be_followed_is_still_checked(cli, source):
    make({"a.html": f'<img src="{source}" alt="image"><img src="{source}" alt="{{{{ page.title }}}}">'})
    result = cli("check", "a.html", "--text-only")
    assert (kinds(result), rows(result.out)[0]["file_name"]) == ([["placeholder"]], source)
