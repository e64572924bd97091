"""Folders as photo libraries, NAS boxes and trainers leave them."""

import json
from dataclasses import replace

import pytest

from capmend.errors import CapmendError
from capmend.formats import Destination, ReadOptions, discovery, read_captions
from capmend.formats.undo import undo
from capmend.formats.writing import already_captioned, write_captions
from tests.formats.test_xmp import alternatives, packet


def pairs(dataset):
    return [(row.file_name, row.caption) for row in dataset.rows]


def xmp(text):
    return packet(alternatives("d:description", x_default=text))


def takeout(text):
    return json.dumps({"title": "x", "description": text, "photoTakenTime": {"timestamp": "1"}}, indent=2)


def write_all(folder, change, kind, **options):
    source = read_captions(folder)
    rows = [replace(row, caption=change(row)) for row in source.rows]
    return write_captions(rows, Destination(format=kind, **options), source=source)


def test_google_takeout_under_each_of_its_names(tree, mend):
    long = "Screenshot_20200101-120000_Some Long App Name Here.jpg"
    names = {
        "a.jpg": "a.jpg.json",
        "b.JPG": "b.JPG.supplemental-metadata.json",
        "b(1).JPG": "b.JPG.supplemental-metadata(1).json",
        "c.jpg": "c.json",
        "d-edited.jpg": "d.jpg.json",
        "PXL_20230101_123456789.PORTRAIT.jpg": "PXL_20230101_123456789.PORTRAIT.jpg.supplement.json",
        long: long[:46] + ".json",
    }
    others = {"metadata.json": '{"title": "Album", "description": "Summer"}', "v.mp4.json": takeout("Video")}
    files = {name: takeout(f"Of {image}") for image, name in names.items()}
    folder = tree(*names, "e.jpg", files, others, {"e.jpg.json": '{"title": "Not from Takeout"}'})
    dataset = read_captions(folder)
    assert dict(pairs(dataset)) == {image: f"Of {image}" for image in names} | {"e.jpg": None}
    assert (dataset.format, dataset.notes, dataset.problems) == ("takeout", [], [])
    mend(folder, lambda caption: caption.replace("Of", "By"))
    assert (folder / "c.json").read_text() == takeout("By c.jpg")


def test_a_damaged_takeout_sidecar_is_named_and_other_json_is_not(tree):
    folder = tree("a.jpg", "b.jpg", {"a.jpg.json": takeout("A dog")[:-2], "b.jpg.json": "{not ours"})
    (problem,) = read_captions(folder).problems
    assert "a.jpg.json: not valid JSON" in problem


def test_no_caption_is_written_afresh_beside_one_that_the_photo_has(tree):
    folder = tree(
        "a.jpg", "b.jpg", "c.jpg", {"a.jpg.json": takeout("Mine"), "b.xmp": xmp("SONY DSC"), "c.txt": "Mine"}
    )
    for format, expected in ((None, [True, False, True]), ("caption", [False] * 3)):
        source = read_captions(folder, ReadOptions(format=format))
        rows = [replace(row, caption=None) for row in source.rows]
        assert already_captioned(rows, Destination(format="caption"), source=source) == expected


def test_both_xmp_sidecars_count_and_each_that_held_the_caption_is_mended(tree):
    files = {"a.jpg.xmp": packet(), "a.xmp": xmp("dog"), "b.jpg.xmp": xmp("dog"), "b.xmp": xmp("dog")}
    folder = tree("a.jpg", "b.jpg", "c.jpg", files, {"c.jpg.xmp": xmp("dog"), "c.xmp": xmp("other")})
    dataset = read_captions(folder)
    assert {row.caption for row in dataset.rows} == {"dog"}
    assert "(1): c.jpg (in c.jpg.xmp and c.xmp)" in dataset.notes[0]
    report = write_all(folder, lambda row: "cat", "xmp", overwrite=True)
    assert [path.name for path in report.written] == ["a.xmp", "b.jpg.xmp", "b.xmp", "c.jpg.xmp"]


def test_the_name_of_a_sidecar_is_chosen_or_kept(tree, tmp_path):
    folder = tree("a.jpg", "b.jpg", {"b.jpg.txt": "x"})
    write_all(folder, lambda row: "y", "txt", path=tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").glob("*.txt")) == ["a.txt", "b.jpg.txt"]
    report = write_all(folder, lambda row: "x", "xmp", xmp_name="photo.xmp")
    assert report.written == [folder / "a.xmp", folder / "b.xmp"]
    with pytest.raises(CapmendError, match=r"photo\.xmp"):
        Destination(format="xmp", xmp_name="adobe")


def test_a_shared_sidecar_is_named_each_time_and_never_changed_for_one_image(tree):
    folder = tree("a.jpg", "a.png", {"a.txt": "A dog."})
    assert "a.jpg and a.png share" in read_captions(folder).problems[0]
    mended = {"a.jpg": "A dog.", "a.png": "A cat."}
    for path, kind in ((folder, "txt"), (folder, "source"), (folder / "a.png", "txt")):
        assert "share" in write_all(path, lambda row: mended[row.file_name], kind, overwrite=True).problems[0]
    tree({"a.png.txt": "A bird."})
    write_all(folder, lambda row: mended[row.file_name], "txt", overwrite=True)
    dataset = read_captions(folder)
    assert (dict(pairs(dataset)), dataset.problems) == (mended, [])


@pytest.mark.parametrize("target", ["../store/a.txt", "../store/gone.txt"])
def test_undo_brings_back_a_link(tree, target):
    folder = tree("set/a.jpg", {"store/a.txt": "mine"}) / "set"
    (folder / "a.txt").symlink_to(target)
    write_all(folder, lambda row: "new", "txt", overwrite=True)
    assert pairs(read_captions(folder)) == [("a.jpg", "new")]
    undo(folder)
    assert (str((folder / "a.txt").readlink()), (folder / "../store/a.txt").read_text()) == (target, "mine")


def test_one_caption_a_line(tree, mend):
    folder, lines = (
        tree("a.jpg", {"a.txt": "\ufeffa dog\r\n\r\n  a dog runs \r\nzxq"}),
        ReadOptions(format="lines"),
    )
    assert "`lines`" in read_captions(folder).notes[0]
    assert [row.caption for row in read_captions(folder, lines).rows] == ["a dog", "a dog runs", "zxq"]
    mend(folder, lambda caption: caption.replace("dog", "cat"), lines)
    assert (folder / "a.txt").read_bytes() == "\ufeffa cat\r\n\r\n  a cat runs \r\nzxq".encode()


def test_bins_masks_and_excluded_files_are_skipped_and_counted(tree):
    bins = [
        "#recycle/x.jpg",
        "@Recycle/x.jpg",
        "sub/#snapshot/old/x.jpg",
        "@eaDir/x.jpg",
        "$Recycle.Bin/x.jpg",
    ]
    masks = ["cat-masklabel.png", "cat_mask.png", "masks/cat.png"]
    kept = ["cat.jpg", "face_mask.png", "masks/venetian.jpg", "undrafted/a.jpg"]
    folder = tree(*bins, *masks, *kept, "sub/Drafts/a.jpg", "b.GIF", {"cat.txt": "x", "b.txt": "y"})
    dataset = read_captions(folder, ReadOptions(exclude=("drafts/", "*.gif")))
    assert [row.file_name for row in dataset.rows] == kept
    for count in ("system folders, skipped (5)", "masks, skipped (3)", "excluded (2)"):
        assert count in " ".join(dataset.notes)
    assert pairs(read_captions(folder / "#recycle")) == [("x.jpg", None)]


def test_rows_of_a_table_are_excluded_too(tree):
    folder = tree("a.jpg", "old/b.jpg", {"captions.csv": "image,caption\na.jpg,x\nold/b.jpg,y\n"})
    for path in (folder, folder / "captions.csv"):
        assert pairs(read_captions(path, ReadOptions(exclude=("old",)))) == [("a.jpg", "x")]


def test_sidecars_of_raw_twins_videos_and_duplicates_are_no_missing_images(tree):
    sidecars = {
        name: xmp("x")
        for name in ("a.JPG.xmp", "a.NEF.xmp", "a_01.JPG.xmp", "v.mp4.xmp", "w.xmp", "gone.jpg.xmp")
    }
    dataset = read_captions(tree("a.JPG", {"a.NEF": "", "v.mp4": "", "w.mov": ""}, sidecars))
    assert pairs(dataset) == [("a.JPG", "x"), ("gone.jpg", "x")]
    assert "passed over (4)" in dataset.notes[0] and "raw files" in dataset.notes[1]


def test_images_that_are_not_read_are_named_with_the_reason(tree, monkeypatch):
    monkeypatch.setattr(discovery, "_is_installed", lambda module: False)
    folder = tree("a.jxl", "b.svg", "c.NEF", "d.dng", "e.psd")
    with pytest.raises(CapmendError, match=r"capmend\[raw\]' \(2\): c.NEF, d.dng"):
        read_captions(folder)
    dataset = read_captions(tree("f.mpo"))
    assert (pairs(dataset), len(dataset.notes)) == ([("f.mpo", None)], 4)


@pytest.mark.parametrize("captions", [{"a.jpg.json": takeout("x")}, {"p.html": "<img src=a.jpg alt=x>"}])
def test_capmend_s_own_table_hides_nobody_s_caption(tree, captions):
    folder = tree("a.jpg", captions)
    write_all(folder, lambda row: "mended", None, path=folder / "out.jsonl")
    assert pairs(read_captions(folder)) == [("a.jpg", "x")]


def test_a_readme_hides_no_broken_table(tree):
    with pytest.raises(CapmendError, match="not valid JSON"):
        read_captions(tree({"README.md": "Hello", "notes.md": "Hello", "captions.json": "{"}))


def test_a_stem_means_the_jpeg_and_not_its_raw_file(tree):
    folder = tree("a.jpg", "a.nef", {"c.json": '{"a": {"caption": "x"}}'})
    assert read_captions(folder / "c.json").rows[0].image == folder / "a.jpg"
