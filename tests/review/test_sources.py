"""Decisions, exports, saving in place and a restart, for every kind of source."""

import io
import json
import random
import tarfile
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from PIL import Image

from capmend.formats import OUTPUT_FORMATS, Destination, ReadOptions, Row, read_captions
from capmend.formats.writing import write_captions
from capmend.runs.origin import record
from tests.review.fake import photo, write_jsonl

OLD = {"0.png": "A blue boat.", "1.png": "A red door."}
NEW = 'Zoë\'s "boat", <b> & [more].'
PAIRS = list(OLD.items())


def text(name, contents):
    def write(folder):
        (folder / name).write_text(contents if isinstance(contents, str) else json.dumps(contents))
        return folder / name

    return write


def in_folder(write):
    return lambda folder: write(folder) and folder


def beside(kind):
    def write(folder):
        write_captions(
            [Row(name, caption, folder / name) for name, caption in PAIRS], Destination(None, kind)
        )
        return folder

    return write


def takeout(folder):
    for name, caption in PAIRS:
        record = {"title": name, "description": caption, "photoTakenTime": {"timestamp": "1"}}
        (folder / f"{name}.json").write_text(json.dumps(record))
    return folder


def shards(folder):
    with tarfile.open(folder / "0.tar", "w") as archive:
        for name, caption in PAIRS:
            for member, data in ((name, (folder / name).read_bytes()), (f"{name[0]}.txt", caption.encode())):
                info = tarfile.TarInfo(member)
                info.size = len(data)
                archive.addfile(info, io.BytesIO(data))
            (folder / name).unlink()
    return folder


def parquet(folder):
    pyarrow.parquet.write_table(
        pyarrow.table({"text": OLD.values(), "image": list(OLD)}), folder / "a.parquet"
    )
    return folder / "a.parquet"


def workbook(folder):
    book = openpyxl.Workbook()
    for cells in [("File name", "Description"), *PAIRS]:
        book.active.append(cells)
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


def turns(caption):
    return [{"from": "human", "value": "<image>\nDescribe it."}, {"from": "gpt", "value": caption}]


CSV = text("captions.csv", "Photo;Alt text\n" + "".join(f"{name};{caption}\n" for name, caption in PAIRS))
HTML = text("index.html", "".join(f'<p><img src="{name}" alt="{caption}">\n' for name, caption in PAIRS))
RECORDS = [{"file_name": name, "text": caption} for name, caption in PAIRS]
IN_PLACE = {
    "csv": CSV,
    "csv in a folder": in_folder(CSV),
    "jsonl": lambda folder: write_jsonl(folder / "a.jsonl", RECORDS),
    "imagefolder": in_folder(lambda folder: write_jsonl(folder / "metadata.jsonl", RECORDS)),
    "json": text("a.json", RECORDS),
    "kohya": text("meta.json", {name: {"caption": caption} for name, caption in PAIRS}),
    "coco": text(
        "a.json",
        {
            "images": [{"id": n, "file_name": name} for n, name in enumerate(OLD)],
            "annotations": [{"id": n, "image_id": n, "caption": one} for n, one in enumerate(OLD.values())],
        },
    ),
    "flickr8k": text("a.token.txt", "".join(f"{name}#0\t{caption}\n" for name, caption in PAIRS)),
    "llava": text("a.json", [{"image": name, "conversations": turns(caption)} for name, caption in PAIRS]),
    "html": HTML,
    "pages in a folder": in_folder(HTML),
    "markdown": text("a.md", "".join(f"![{caption}]({name})\n\n" for name, caption in PAIRS)),
    "txt": beside("txt"),
    "xmp": beside("xmp"),
    "embedded": beside("embedded"),
    "takeout": takeout,
}
SOURCES = IN_PLACE | {
    "karpathy": text("a.json", {"images": [{"filename": n, "sentences": [{"raw": c}]} for n, c in PAIRS]}),
    "bare": lambda folder: folder,
    "shards": shards,
    "parquet": parquet,
    "xlsx": workbook,
}


@pytest.fixture
def source(kind, tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    for number, name in enumerate(OLD):
        (folder / name).write_bytes(photo("red", number))
    return SOURCES[kind](folder)


def files(folder):
    visible = (path for path in folder.rglob("[!.]*") if not path.parent.name.startswith("."))
    return {
        path: path.read_bytes()
        for path in visible
        if path.is_file() and not path.suffix.startswith(".review")
    }


def post(client, route, **body):
    response = client.post(f"/api/{route}", json=body)
    assert response.status_code == 200, response.text
    return response.json()


def retype_the_first(client):
    post(client, "decisions", id=client.rows(order="file")[0]["id"], status="retyped", caption=NEW)


@pytest.mark.parametrize("kind", SOURCES)
def test_after_every_export_the_source_is_untouched_and_opens_as_it_was(start, source, tmp_path):
    before = files(tmp_path)
    client = start(source, enabled=False)
    retype_the_first(client)
    rows, summary = client.rows(), client.get("/api/summary").json()
    assert len(rows) == len(OLD)

    default = post(client, "export")
    assert default["problems"] == []
    exported = read_captions(Path(default["path"]), ReadOptions(images=tmp_path / "photos"))
    assert NEW in [row.caption for row in exported.rows]
    if default["download"]:
        assert client.get(default["download"]).content == Path(default["path"]).read_bytes()
    post(client, "decisions", id=rows[1]["id"], status="retyped", caption="Taken back.")
    for format in OUTPUT_FORMATS:
        assert post(client, "export", format=format)["problems"] == [], format
    for format in client.get("/api/export").json()["beside_images"]:
        assert post(client, "export", format=format, beside_images=True)["problems"] == [], format
    post(client, "decisions/undo")

    client = start(source, enabled=False)
    assert client.rows() == rows
    unlike = {"revision": 0, "can_redo": None}
    assert client.get("/api/summary").json() | unlike == summary | unlike
    assert before.items() <= files(tmp_path).items()


@pytest.mark.parametrize("kind", SOURCES)
def test_a_source_is_saved_to_only_as_previewed_and_can_be_put_back(start, kind, source, tmp_path):
    before = files(tmp_path)
    client = start(source, enabled=False)
    retype_the_first(client)
    assert client.get("/api/summary").json()["can_save_to_source"] == (kind in IN_PLACE)
    if kind not in IN_PLACE:
        assert "export" in client.post("/api/source", json={}).json()["detail"]
        return
    preview = post(client, "source", dry_run=True)
    assert (preview["count"], preview["problems"], files(tmp_path)) == (1, [], before)
    post(client, "source", as_of=preview["as_of"])
    assert [row.caption for row in read_captions(source).rows] == [NEW, OLD["1.png"]]
    post(client, "source/undo")
    assert files(tmp_path) == before

    retype_the_first(client)
    assert client.post("/api/source", json={"as_of": preview["as_of"]}).status_code == 409
    post(client, "source")
    assert start(source, enabled=False).states() == [("retyped", NEW), ("open", OLD["1.png"])]
    assert Image.open(tmp_path / "photos" / "0.png").getpixel((0, 0)) == (200, 30, 30)


def mended(source, folder):
    """What `edit` writes to another folder, if it changes nothing."""
    folder.mkdir()
    rows = [
        {"file_name": row.file_name, "caption": row.caption, "original": row.caption or "", "edits": []}
        for row in read_captions(source).rows
    ]
    record(output := write_jsonl(folder / "mended.jsonl", rows), [source], ReadOptions())
    return output


@pytest.mark.parametrize("kind", IN_PLACE)
@pytest.mark.parametrize("through_output", [False, True])
def test_the_source_holds_what_is_decided_after_any_restarts_and_undos(
    start, kind, source, through_output, tmp_path
):
    reviewed = mended(source, tmp_path / "elsewhere") if through_output else source
    client, rng = start(reviewed, enabled=False), random.Random(kind)
    assert client.rows(kind="problem") == []
    for step in ["retyped", "restart", "undo", *rng.choices(["retyped", "rejected", "undo", "restart"], k=5)]:
        if step == "restart":
            client = start(reviewed, enabled=False)
        elif step == "undo":
            client.post("/api/decisions/undo")
        else:
            client.decide(rng.choice(list(OLD)), step, caption=f"{NEW} {rng.random()}")
        assert post(client, "source")["problems"] == []
        assert [row.caption for row in read_captions(source).rows] == [text for _, text in client.states()]
        assert [row["original"] for row in client.rows(order="file")] == list(OLD.values())


@pytest.mark.parametrize("kind", ["csv"])
def test_an_output_is_saved_to_a_source_whose_rows_have_moved_and_changed(start, source, tmp_path):
    client = start(mended(source, tmp_path / "out"), enabled=False)
    for name in OLD:
        client.decide(name, "retyped", caption=f"Mine {name}")
    source.write_text("Photo;Alt text;By\n1.png;A gate.;me\n0.png;Added.;you\n0.png;A blue boat.;us\n")
    done = post(client, "source")
    assert done["path"] == str(source) and "changed since it was read (1): 1.png" in done["problems"][0]
    assert (
        source.read_text() == "Photo;Alt text;By\n1.png;A gate.;me\n0.png;Added.;you\n0.png;Mine 0.png;us\n"
    )


@pytest.mark.parametrize("kind", ["jsonl"])
def test_of_two_equal_rows_only_the_decided_one_is_saved(start, source):
    write_jsonl(source, RECORDS[:1] * 2)
    retype_the_first(start(source, enabled=False))
    for _ in range(2):
        post(start(source, enabled=False), "source")
        assert [row.caption for row in read_captions(source).rows] == [NEW, OLD["0.png"]]


@pytest.mark.parametrize("kind", ["txt", "xmp", "embedded"])
def test_a_photo_without_a_caption_gets_one_and_loses_it_again(start, kind, source):
    Image.new("RGB", (8, 8)).save(source / "2.jpg")
    before = set(files(source))
    client = start(source, enabled=False)
    client.decide("2.jpg", "retyped", caption=NEW)
    post(client, "source")
    assert (read_captions(source).format, read_captions(source).rows[2].caption) == (kind, NEW)
    client = start(source, enabled=False)
    client.decide("2.jpg", "rejected")
    assert post(client, "source")["problems"] == []
    assert (read_captions(source).rows[2].caption, set(files(source))) == (None, before)


@pytest.mark.parametrize("kind", ["embedded"])
def test_a_taught_photo_is_still_known_once_its_caption_is_saved_into_it(start, source, memory):
    client = start(source)
    for name in OLD:
        client.decide(name, "retyped", caption=f"Mine {name}")
    post(client, "memory")
    post(client, "source")
    client = start(source)
    assert client.decide("0.png", "rejected").json()["untaught"] == 1
    post(client, "memory")
    assert [(one.name, one.captions) for one in memory.taught(None)] == [("1.png", ["Mine 1.png"])]


@pytest.mark.parametrize("kind", ["jsonl", "embedded"])
@pytest.mark.parametrize("format", ["txt", "xmp", "imagefolder"])
@pytest.mark.parametrize("beside", [False, True])
def test_an_export_changed_by_hand_is_kept(start, source, format, beside, tmp_path):
    client, before = start(source, enabled=False), files(tmp_path)
    retype_the_first(client)
    post(client, "export", format=format, beside_images=beside)
    [path] = [path for path, data in files(tmp_path).items() if b"door" in data and path not in before]
    path.write_bytes(path.read_bytes().replace(b"door", b"gate"))
    for _ in range(2):
        assert "Kept 1" in post(client, "export", format=format, beside_images=beside)["message"]
        client = start(source, enabled=False)
    assert b"gate" in path.read_bytes()


@pytest.mark.parametrize("kind", ["csv"])
def test_saving_spares_a_caption_changed_by_hand_and_takes_back_one_that_was_undone(start, source):
    client = start(source, enabled=False)
    client.decide("1.png", "retyped", caption="Mine.")
    retype_the_first(client)
    source.write_text(source.read_text().replace("door", "gate"))
    assert "changed since it was read" in post(client, "source")["problems"][0]
    post(client, "decisions/undo")
    post(client, "source")
    assert [row.caption for row in read_captions(source).rows] == ["A blue boat.", "A red gate."]


@pytest.mark.parametrize("kind", ["bare"])
def test_an_export_of_the_first_release_is_not_taken_for_the_source(start, source):
    retype_the_first(start(source, enabled=False))
    write_jsonl(source / "captions.reviewed.jsonl", [{"file_name": "0.png", "caption": NEW}])
    assert start(source, enabled=False).states() == [("retyped", NEW), ("open", "")]


@pytest.mark.parametrize("kind", ["jsonl"])
@pytest.mark.parametrize("format", ["txt", "xmp", "imagefolder"])
def test_a_repeated_export_holds_just_what_is_decided_now(start, source, format):
    client = start(source, enabled=False)
    for caption in ("First.", "Second."):
        client.decide("0.png", "retyped", caption=caption)
        client.decide("1.png", "accepted" if caption == "First." else "open")
        post(client, "export", format=format, undecided="omit", beside_images=True)
    source.unlink()
    assert [row.caption for row in read_captions(source.parent).rows] == ["Second.", None]
