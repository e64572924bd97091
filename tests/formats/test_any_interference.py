"""Whatever a user or a kill does between reading, writing and undoing, the user's files come back."""

import io
import json
import os
import random
import sys
import tempfile
import traceback
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from capmend.errors import CapmendError
from capmend.formats import Destination, read_images
from capmend.formats.undo import undo
from capmend.formats.writing import already_captioned, write_captions

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
NOBODY, KILLED = 65534, 9
XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:description><rdf:Alt>'
    '<rdf:li xml:lang="x-default">@</rdf:li></rdf:Alt></dc:description></rdf:Description>'
    "</rdf:RDF></x:xmpmeta>"
)


def text(template):
    return lambda caption: template.replace("@", caption).encode()


def image(format):
    def make(caption):
        exif, file = Image.Exif(), io.BytesIO()
        exif[0x010E] = caption
        Image.new("RGB", (8, 8)).save(file, format, exif=exif.tobytes())
        return file.getvalue()

    return make


def parquet(caption):
    pq.write_table(
        pa.table({"file_name": ["a.jpg"], "text": [caption]}), file := io.BytesIO(), compression=None
    )
    return file.getvalue()


TURNS = [{"from": "human", "value": "<image>"}, {"from": "gpt", "value": "@"}]
# By the file's name: its bytes for a caption, and the `--to` that writes it. None stands for `-o`.
FORMATS = {
    "a.txt": (text("@\r\n"), "txt"),
    "a.caption": (text('{"caption": "@", "seed": 1}'), "caption"),
    "a.jpg.xmp": (text(XMP), "xmp"),
    "a.json": (text('{"caption": "@"}'), "source"),
    "a.jpg.json": (text('{"description": "@", "geoData": {}}'), "source"),
    **{f"a.{kind.lower()}": (image(kind), "embedded") for kind in ("JPEG", "PNG", "WEBP", "TIFF", "AVIF")},
    "index.html": (text('<img src=a.jpg alt="@">'), "source"),
    "index.md": (text("![@](a.jpg)"), "source"),
    "captions.csv": (text("image,caption\na.jpg,@\n"), "source"),
    "captions.tsv": (text("image\tcaption\na.jpg\t@\n"), "source"),
    "captions.token": (text("a.jpg#0\t@\n"), "source"),
    "captions.jsonl": (text('{"image": "a.jpg", "caption": "@"}\n'), "source"),
    "captions.json": (text(json.dumps([{"image": "a.jpg", "conversations": TURNS}])), "source"),
    "metadata.csv": (text("file_name,text\na.jpg,@\n"), "imagefolder"),
    "metadata.jsonl": (text('{"file_name": "a.jpg", "text": "@"}\n'), "imagefolder"),
    "metadata.parquet": (parquet, "imagefolder"),
    "out.csv": (text("image,caption\na.jpg,@\n"), None),
}


@pytest.fixture
def home(monkeypatch):
    """A folder that another user can reach, which pytest's own are not."""
    with tempfile.TemporaryDirectory() as name:
        monkeypatch.setenv("CAPMEND_UNDO", f"{name}/undo")
        monkeypatch.setenv("CAPMEND_FEATURES", f"{name}/cache")
        yield Path(name)


def prepared(folder, name):
    """Read the folder, as a run does first, and return the function that writes new captions."""
    kind = FORMATS[name][1]
    source, destination = read_images(folder), Destination(None if kind else folder / name, kind, True)
    already_captioned(source.rows, destination, source=source)
    rows = [replace(row, caption="A much longer caption by a model") for row in source.rows]

    def write():
        try:
            return write_captions(rows, destination, source=source).problems
        except CapmendError as error:
            return [str(error)]

    return write


def forked(work):
    if not (child := os.fork()):
        try:
            work()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, KILLED)
    return status


def interrupted(write, step, action):
    """Write, and do `action` before the step'th file operation.

    No system can compare and replace a file at once, so a save is never put between just those two.
    """
    state = {"steps": step}

    def hook(event, arguments):
        if event in ("open", "os.rename", "os.link", "os.remove", "os.chown") and state["steps"] > 0:
            is_last = event == "os.rename" or (event == "open" and "+" in str(arguments[1]))
            state["steps"] -= not (is_last and action)
            if not state["steps"]:
                action() if action else os._exit(KILLED)

    def work():
        sys.addaudithook(hook)
        write()
        if action and state["steps"]:
            state["steps"] = 0
            action()

    return forked(work)


def make_folder(folder, name):
    folder.mkdir()
    if FORMATS[name][1] != "embedded":
        (folder / "a.jpg").write_bytes(image("JPEG")(""))
    (folder / name).write_bytes(FORMATS[name][0]("Mine at first"))
    return folder / name


def contents(path):
    return path.read_bytes() if path.exists() else None


@pytest.mark.parametrize("name", FORMATS)
def test_the_user_s_last_version_is_in_the_file_or_comes_back(home, name):
    make, kind = FORMATS[name]
    chance = random.Random(name)
    prepared(make_folder(home / "warm", name).parent, name)()
    for number, event in enumerate(
        ("nothing", "save", "save", "save", "delete", "kill", "kill", "kill", "create")
    ):
        path = make_folder(home / str(number), name)
        mine, linked = contents(path), chance.random() < 0.4
        if event == "create" and kind not in ("source", "embedded"):
            path.unlink()
        elif linked:
            os.link(path, home / f"link-{number}")
        write, step = prepared(path.parent, name), chance.randint(1, 22)

        if event == "nothing":
            assert write() == []
            assert contents(path) != mine
        elif event == "kill":
            interrupted(write, step, None)
            if chance.random() < 0.5:
                prepared(path.parent, name)()
        elif event == "delete":
            path.unlink()
            write()
            mine = None
        else:
            mine = make("Mine, typed later")
            interrupted(write, step, lambda path=path, mine=mine: path.write_bytes(mine))
            assert contents(path) == mine, (event, step)

        was_replaced, problems = contents(path) != mine, []
        if last_word := was_replaced and mine and chance.random() < 0.3:
            mine = chance.choice((make("Mine at last"), None))
            path.write_bytes(mine) if mine else path.unlink()
        with suppress(CapmendError):  # there is nothing to undo
            problems = undo(path.parent).problems
        assert contents(path) == mine, (event, step)
        if last_word:
            assert b"Mine at first" in Path(problems[0].rpartition(" in ")[2]).read_bytes()


@pytest.mark.parametrize("name", FORMATS)
def test_what_is_read_only_is_left_and_named_and_can_be_undone_later(home, name):
    prepared(make_folder(home / "warm", name).parent, name)()  # another user may not be able to import
    undo(home / "warm")
    path = make_folder(home / "data", name)
    mine = contents(path)
    if is_root := os.getuid() == 0:
        for one in (home, *home.rglob("*")):
            os.chown(one, NOBODY, NOBODY)

    def work():
        if is_root:
            os.setuid(NOBODY)
        for locked in (path, path.parent):
            locked.chmod(0o555)
            (problem,) = prepared(path.parent, name)()
            assert "read-only" in problem or "cannot be written" in problem
            assert contents(path) == mine
            locked.chmod(0o755)
            assert prepared(path.parent, name)() == []
            locked.chmod(0o555)
            assert "read-only" in undo(path).problems[0]
            locked.chmod(0o755)
            assert (undo(path).problems, contents(path)) == ([], mine)

    assert forked(work) == 0


@pytest.mark.parametrize("name", ["a.txt", "a.jpeg", "index.md", "metadata.csv", "out.csv"])
@pytest.mark.parametrize("linked", [False, True])
def test_a_file_keeps_its_links_owner_tags_and_date(home, name, linked):
    path = make_folder(home / "data", name)
    twin = home / "twin" if linked else path
    if linked:
        os.link(path, twin)
    if os.getuid() == 0:
        os.chown(path, NOBODY, NOBODY)
    with suppress(AttributeError, OSError):  # not every system has them
        os.setxattr(path, "user.xdg.tags", b"holiday")
    path.chmod(0o600)
    os.utime(path, (10**9, 10**9))

    def attributes():
        status, tags = path.stat(), os.listxattr(path) if hasattr(os, "listxattr") else []
        return status.st_uid, status.st_gid, status.st_mode, tags, path.samefile(twin)

    before, mine = attributes(), contents(path)
    assert prepared(path.parent, name)() == []
    assert (attributes(), contents(twin) != mine) == (before, True)
    assert (path.stat().st_mtime == 10**9) == (name == "a.jpeg")
    assert {one.stat().st_mode & 0o077 for one in (home / "undo", *(home / "undo").iterdir())} == {0}
    assert not list(path.parent.glob(".*"))
    undo(path)
    assert (attributes(), contents(twin)) == (before, mine)
