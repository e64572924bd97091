"""Each format against the tool that users hand it to, or get it from."""

import csv
import json
import shutil
import subprocess
from dataclasses import replace

import pytest

from capmend.formats import Destination, Row, read_captions
from capmend.formats.writing import write_captions

CAPTION = '=1+1 <b>café</b> & "more"'
EDIT = {"original": "x", "edits": [], "fit": 0.5, "flagged": False, "suggestion": None}
needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="ExifTool is not installed")


@pytest.fixture
def datasets(monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    return datasets


def exiftool(*arguments):
    return subprocess.check_output(["exiftool", "-q", *map(str, arguments)])


def tags(path):
    return json.loads(exiftool("-json", "-XMP:all", path))[0]


@pytest.mark.parametrize("name", ["metadata.jsonl", "metadata.csv", "metadata.parquet"])
def test_datasets_loads_imagefolder_metadata(tree, tmp_path, datasets, name):
    source = read_captions(tree("-a.png", "sub/b.png"))
    rows = [replace(row, caption=f"A {CAPTION}", extra={"stars": 5, **EDIT}) for row in source.rows]
    write_captions(rows, Destination(source.root / name), source=source)
    loaded = datasets.load_dataset(
        "imagefolder", data_dir=str(source.root), cache_dir=str(tmp_path / "cache")
    )
    assert [(row["caption"], row["stars"], row["image"].size) for row in loaded["train"]] == [
        (f"A {CAPTION}", 5, (8, 8))
    ] * 2


def test_parquet_from_datasets_and_back(tmp_path, datasets, picture):
    images = [{"bytes": picture(name), "path": name} for name in ("a.png", "b.png")]
    table = datasets.Dataset.from_dict({"image": images, "text": ["x", "y"], "stars": [1, 2]})
    table.cast_column("image", datasets.Image()).to_parquet(str(tmp_path / "in.parquet"))
    rows = read_captions(tmp_path / "in.parquet").rows
    assert [(row.file_name, row.image.read_bytes()) for row in rows] == [
        (i["path"], i["bytes"]) for i in images
    ]

    write_captions([replace(row, caption=CAPTION) for row in rows], Destination(tmp_path / "out.parquet"))
    row = datasets.Dataset.from_parquet(str(tmp_path / "out.parquet"), cache_dir=str(tmp_path / "cache"))[1]
    assert (row["caption"], row["stars"], row["image"].size) == (CAPTION, 2, (8, 8))


def test_a_shard_from_webdataset_reads_as_webdataset_reads_it(tmp_path, picture):
    import webdataset

    path = tmp_path / "00000.tar"
    with path.open("wb") as file, webdataset.TarWriter(file) as writer:
        for key, text in {"v1.0/000": CAPTION, "001": ""}.items():
            writer.write(
                {"__key__": key, "jpg": picture(key), "mask.png": b"m", "txt": text, "json": {"url": key}}
            )
    theirs = webdataset.WebDataset(str(path), shardshuffle=False)
    assert [
        (row.file_name, row.caption or "", row.image.read_bytes(), row.extra)
        for row in read_captions(path).rows
    ] == [
        (one["__key__"] + ".jpg", one["txt"].decode(), one["jpg"], json.loads(one["json"])) for one in theirs
    ]


def test_pycocotools_loads_results(tree, tmp_path):
    from pycocotools.coco import COCO

    references = {
        "info": {},
        "images": [{"id": 42}],
        "annotations": [{"id": 1, "image_id": 42, "caption": "x"}],
    }
    folder = tree("COCO_val2014_000000000042.jpg", {"references.json": json.dumps(references)})
    rows = [
        replace(row, caption=CAPTION) for row in read_captions(folder / "COCO_val2014_000000000042.jpg").rows
    ]
    write_captions(rows, Destination(tmp_path / "results.json"))
    assert (tmp_path / "results.json").read_bytes().isascii()  # pycocotools opens it in the locale's encoding
    results = COCO(str(folder / "references.json")).loadRes(str(tmp_path / "results.json"))
    assert [one["caption"] for one in results.imgToAnns[42]] == [CAPTION]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "'=1"])
def test_no_cell_is_a_formula(tmp_path, text):
    write_captions(
        [Row(text + ".jpg", text, extra={text: text, "number": -1.5})], Destination(tmp_path / "o.csv")
    )
    with (tmp_path / "o.csv").open(newline="") as file:
        header, cells = csv.reader(file)
    assert [header[2], *cells] == [f"'{text}", f"'{text}.jpg", f"'{text}", f"'{text}", "-1.5"]


@needs_exiftool
def test_exiftool_reads_a_new_xmp_sidecar(tree):
    folder = tree("a.jpg")
    write_captions([Row("a.jpg", CAPTION, folder / "a.jpg")], Destination(None, "xmp"))
    found = tags(folder / "a.jpg.xmp")
    assert found["Description"] == found["AltTextAccessibility"] == CAPTION


@needs_exiftool
@pytest.mark.parametrize("style", [[], ["-api", "Compact=Shorthand"]])
def test_all_else_in_an_xmp_sidecar_survives(tree, style):
    folder = tree("a.jpg")
    fields = ["-Rating=4", "-Subject=dog", "-Label=two\nlines", "-Description=old", "-Description-fr=ancien"]
    exiftool(*style, *fields, "-o", folder / "a.xmp")
    before = tags(folder / "a.xmp")
    (row,) = read_captions(folder).rows
    assert row.caption == "old"
    write_captions([replace(row, caption=CAPTION)], Destination(None, "xmp", overwrite=True))
    assert tags(folder / "a.xmp") == before | {"Description": CAPTION, "AltTextAccessibility": CAPTION}
