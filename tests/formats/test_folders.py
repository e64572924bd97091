"""Folders: walking them, recognising what they hold, and finding the images that captions name."""

import json
import os
import subprocess
import sys

import pytest

from capmend.errors import CapmendError
from capmend.formats import Destination, ReadOptions, Row, find_images, locating, read_captions, read_images
from capmend.formats.writing import write_captions


def pairs(dataset):
    return [(row.file_name, row.caption) for row in dataset.rows]


def test_walking_is_recursive_sorted_and_safe_from_loops(tree, tmp_path):
    folder = tree("b.JPG", "a/c.png", "._b.JPG", ".cache/d.jpg", "__MACOSX/e.jpg", {"notes.md": ""})
    (tmp_path / "elsewhere").mkdir()
    for name in ("elsewhere/f.jpg", "unrelated.jpg"):
        (tmp_path / name).touch()
    links = {"a/up": folder, "above": tmp_path, "0-alias": folder / "a", "z": tmp_path / "elsewhere"}
    for name, target in (links | {"self.jpg": folder / "self.jpg"}).items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe.jpg")
    assert find_images(folder) == [folder / "a/c.png", folder / "b.JPG", folder / "z/f.jpg"]
    assert len(read_captions(folder).problems) == 2


def test_sidecars_give_clean_text(tree):
    texts = {
        "a.txt": "\ufeff“Rex” isn’t here\r\n",
        "b.caption": "One.\r\nTwo.\r\n",
        "c.txt": "",
        "d.TXT": "shared",
        "gone.txt": "no image",
        "README.txt": "not a caption",
    }
    dataset = read_captions(tree("a.jpg", "b.jpg", "c.jpg", "d.jpg", "d.png", texts))
    assert pairs(dataset) == [
        ("a.jpg", "“Rex” isn’t here"),
        ("b.jpg", "One.\nTwo."),
        ("c.jpg", None),
        ("d.jpg", "shared"),
        ("d.png", "shared"),
        ("gone", "no image"),
    ]
    assert dataset.rows[-1].image is None


def test_one_image_or_one_sidecar(tree):
    folder = tree("a.jpg", "b.jpg", {"a.txt": "x", "b.txt": "y"})
    assert (
        pairs(read_captions(folder / "a.jpg")) == pairs(read_captions(folder / "a.txt")) == [("a.jpg", "x")]
    )


def test_sidecars_in_a_folder_of_their_own(tree):
    folder = tree("photos/a.jpg", {"texts/a.txt": "x"})
    (row,) = read_captions(folder / "texts", ReadOptions(images=folder / "photos")).rows
    assert (row.file_name, row.caption, row.image) == ("a.jpg", "x", folder / "photos/a.jpg")
    assert pairs(read_captions(folder)) == [("photos/a.jpg", "x")]


def test_an_unreadable_sidecar_is_named(tree):
    dataset = read_captions(tree("a.jpg", "b.jpg", {"a.txt": "café".encode("cp1252"), "b.txt": "fine"}))
    assert pairs(dataset) == [("b.jpg", "fine")]
    assert "a.txt: it is not UTF-8" in dataset.problems[0]


@pytest.mark.parametrize("other", [{"a.caption": "y"}, {"captions.csv": "image,caption\na.jpg,y\n"}])
def test_captions_that_disagree_ask_for_a_format(tree, other):
    folder = tree("a.jpg", {"a.txt": "x"}, other)
    with pytest.raises(CapmendError, match="--format txt"):
        read_captions(folder)
    assert pairs(read_captions(folder, ReadOptions(format="txt"))) == [("a.jpg", "x")]
    assert pairs(read_images(folder)) == [("a.jpg", None)]


@pytest.mark.parametrize("output", ["out.jsonl", "captions.json"])
@pytest.mark.parametrize("captions", [{"a.txt": "x"}, {"labels.csv": "image,caption\na.jpg,x\n"}])
def test_output_left_in_the_folder_does_not_change_how_it_reads(tree, captions, output):
    folder = tree("a.jpg", captions)
    write_captions([Row("a.jpg", "mended")], Destination(folder / output))
    assert pairs(read_captions(folder)) == [("a.jpg", "x")]


def test_an_unrelated_table_is_passed_over(tree):
    dataset = read_captions(tree("a.jpg", {"package.json": '{"name": "gallery", "description": "x"}'}))
    assert (pairs(dataset), dataset.problems) == ([("a.jpg", None)], [])


def test_a_broken_caption_file_is_not_taken_for_no_captions(tree):
    with pytest.raises(CapmendError, match="not valid JSON"):
        read_captions(tree("a.jpg", {"captions.json": "{"}))


def test_imagefolder_splits(tree):
    metadata = '{"file_name": "a.jpg", "text": "%s", "stars": 5}\n'
    files = {"train/metadata.jsonl": metadata % "x", "validation/metadata.csv": "file_name,text\na.jpg,y\n"}
    folder = tree("train/a.jpg", "train/new.jpg", "validation/a.jpg", files)
    dataset = read_captions(folder)
    assert [(row.file_name, row.caption, row.split) for row in dataset.rows] == [
        ("train/a.jpg", "x", "train"),
        ("validation/a.jpg", "y", "dev"),
        ("train/new.jpg", None, "train"),
    ]
    assert all(row.image == folder / row.file_name for row in dataset.rows)
    assert (dataset.format, dataset.rows[0].extra) == ("imagefolder", {"stars": 5})
    with pytest.raises(CapmendError, match=r"no test split \(its splits: dev, train\)"):
        dataset.select("test")


def test_coco_as_it_is_downloaded(tree):
    def annotations(name):
        return json.dumps(
            {"images": [{"id": name, "file_name": name}], "annotations": [{"image_id": name, "caption": "x"}]}
        )

    files = {
        f"annotations/captions_{split}2017.json": annotations(f"{split}.jpg") for split in ("train", "val")
    }
    folder = tree(
        "train2017/train.jpg", "val2017/val.jpg", files, {"annotations/instances_val2017.json": "{"}
    )
    assert [(row.image, row.split) for row in read_captions(folder).rows] == [
        (folder / "train2017/train.jpg", "train"),
        (folder / "val2017/val.jpg", "dev"),
    ]
    assert (
        read_captions(folder / "annotations/captions_val2017.json").rows[0].image
        == folder / "val2017/val.jpg"
    )


def test_an_image_is_found_only_where_it_can_be_meant(tree):
    names = ["cats/1.jpg", "2.jpg", "Café.JPG", "/old/disk/dogs/3.jpg", "x" * 5000]
    table = "image,caption\n" + "".join(f"{name},x\n" for name in names)
    folder = tree("dogs/1.jpg", "dogs/2.jpg", "birds/2.jpg", "cafe\u0301.jpg", "dogs/3.jpg", {"c.csv": table})
    dataset = read_captions(folder / "c.csv")
    assert [row.image for row in dataset.rows] == [
        None,
        None,
        folder / "cafe\u0301.jpg",
        folder / "dogs/3.jpg",
        None,
    ]
    assert "2.jpg could be" in dataset.problems[0]


def test_an_image_listed_in_two_splits_is_named(tree):
    lists = {"Flickr_8k.trainImages.txt": "a.jpg\n", "Flickr_8k.testImages.txt": "a.jpg\n"}
    folder = tree(
        "a.jpg",
        lists,
        {"Flickr8k.token.txt": "a.jpg#0\tx\n", "c.csv": "image,caption,split\na.jpg,x,train\na.jpg,y,test\n"},
    )
    for name in ("Flickr8k.token.txt", "c.csv"):
        assert "a.jpg leaks between splits" in read_captions(folder / name).problems[0]


def test_reading_imports_nothing_heavy(tree):
    path = tree({"r.json": '[{"image_id": 1, "caption": "x"}]'}) / "r.json"
    code = (
        "import sys, pathlib, capmend.formats as f; f.read_captions(pathlib.Path(sys.argv[1]));"
        "print({'torch', 'numpy', 'PIL', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("names", "found"),
    [
        (["cats/1.jpg", "bikes/1.jpg"], [True, False]),
        (["bikes/1.jpg"], [False]),
        (["cats/2.jpg", "boats/1.jpg"], [True, False]),
        (["https://example.invalid/a/1.jpg", "https://example.invalid/b/1.jpg"], [False, False]),
        (["https://example.invalid/1.jpg?id=1", "https://example.invalid/1.jpg?id=2"], [False, False]),
        (["https://example.invalid/a/1.jpg?w=9", "https://example.invalid/b/%32.jpg"], [True, True]),
        (["D:\\moved\\1.jpg", "moved/1.jpg", "D:\\moved\\2.jpg"], [True, True, True]),
    ],
)
def test_a_row_is_never_given_another_folder_s_photo(tree, names, found):
    table = "image,caption\n" + "".join(f"{name},x\n" for name in names)
    folder = tree("photos/cats/1.jpg", "photos/cats/2.jpg", "photos/bikes/1.jpg", {"c.csv": table})
    dataset = read_captions(folder / "c.csv", ReadOptions(images=folder / "photos/cats"))
    assert [row.image is not None for row in dataset.rows] == found


def test_many_images_of_one_name_are_each_looked_at_a_few_times(tree, monkeypatch):
    count, calls, parts = 200, [], locating._parts
    monkeypatch.setattr(locating, "_parts", lambda location: calls.append(location) or parts(location))
    table = "image,caption\n" + "".join(f"C:\\shop\\p{n}\\main.jpg,x\n" for n in range(count))
    folder = tree({f"p{n}/main.jpg": "" for n in range(count)}, {"c.csv": table})
    assert [row.image.parent.name for row in read_captions(folder / "c.csv").rows] == [
        f"p{n}" for n in range(count)
    ]
    assert len(calls) < 3 * count


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no such names")
@pytest.mark.parametrize(
    "table", ["o.csv", "o.tsv", "o.jsonl", "o.parquet", "metadata.csv", "metadata.jsonl"]
)
def test_odd_names_survive_capmend_s_own_tables(tree, table):
    names = [" a.jpg", "a.jpg", "b\\c.jpg", "b/c.jpg", " =d.jpg"]
    folder = tree(*names)
    write_captions(
        [Row(name, f"Of {n}", folder / name) for n, name in enumerate(names)], Destination(folder / table)
    )
    rows = read_captions(folder / table).rows
    assert [(row.file_name, row.image) for row in rows] == [(name, folder / name) for name in names]
    write_captions(rows, Destination(folder / "out", "txt"))
    assert (folder / "out/b\\c.txt").read_text() == "Of 2\n"
