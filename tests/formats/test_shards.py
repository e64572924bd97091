"""Images inside tar and Parquet files."""

import io
import pickle
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from capmend.errors import CapmendError
from capmend.formats import Destination, read_captions
from capmend.formats.writing import check_destination, write_captions


def tar(members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return file.getvalue()


def contents(dataset):
    return [(row.caption, row.image and row.image.read_bytes()) for row in dataset.rows]


def test_shards_with_the_same_keys_stay_apart(tree):
    shards = {f"{split}-000.tar": tar({"0.jpg": split.encode(), "0.txt": b"x"}) for split in ("train", "val")}
    dataset = read_captions(
        tree(shards, {"train-000.parquet": "repeats the captions", "val-001.tar": "broken"})
    )
    assert [(item.split, item.image.read_bytes()) for item in dataset.items()] == [
        ("train", b"train"),
        ("dev", b"val"),
    ]
    assert "val-001.tar" in dataset.problems[0]


def test_a_caption_may_be_in_a_member_with_a_longer_name(tree):
    members = {"a.jpg": b"a", "a.caption.txt": b"x", "b.jpg": b"b", "b.url.txt": b"no caption"}
    assert contents(read_captions(tree({"s.tar": tar(members)}))) == [("x", b"a"), (None, b"b")]


def test_a_shard_that_is_cut_short_gives_what_it_has(tree):
    whole = tar({"0.jpg": b"a", "0.txt": b"x", "1.jpg": b"b" * 5000})
    for length in (2048, 2100, 4000):
        dataset = read_captions(tree({"s.tar": whole[:length]}) / "s.tar")
        assert contents(dataset) == [("x", b"a")]
        assert "cut short" in dataset.problems[0]


def test_no_member_name_leads_out_of_the_output(tree, tmp_path):
    members = {
        f"{key}.{field}": b"x" for key in ("../../up", f"{tmp_path}/absolute") for field in ("jpg", "txt")
    }
    dataset = read_captions(tree({"s.tar": tar(members)}) / "s.tar")
    with pytest.raises(CapmendError, match="inside an archive"):
        check_destination(dataset.rows, Destination(None, "txt"))
    out = tmp_path / "a/b/out"
    assert len(write_captions(dataset.rows, Destination(out, "txt")).written) == 2
    assert all(path.is_relative_to(out) for path in tmp_path.rglob("*.txt"))


def test_img2dataset_parquet_keeps_failed_downloads_as_missing_images(tmp_path):
    table = pa.table(
        {"key": ["0", "1", "2"], "caption": ["x", "y", ""], "jpg": [b"a", None, b"c"], "url": ["u"] * 3}
    )
    pq.write_table(table, tmp_path / "0.parquet", row_group_size=2)
    dataset = pickle.loads(pickle.dumps(read_captions(tmp_path)))  # as it travels to a worker
    assert contents(dataset) == [("x", b"a"), ("y", None), (None, b"c")]
    assert (dataset.rows[0].file_name, dataset.rows[0].extra) == ("0", {"url": "u"})


@pytest.mark.parametrize("path", [None, "image.jpg"])
def test_embedded_images_are_told_apart_by_content(tmp_path, path):
    images = pa.array(
        [{"bytes": data, "path": path} for data in (b"a", b"b", b"a")],
        pa.struct({"bytes": pa.binary(), "path": pa.string()}),
    )
    pq.write_table(pa.table({"image": images, "text": ["x", "y", "z"]}), tmp_path / "t.parquet")
    assert [item.captions for item in read_captions(tmp_path / "t.parquet").items()] == [["x", "z"], ["y"]]


def test_a_text_repeated_down_a_column_is_held_once(tmp_path):
    table = pa.table({"file_name": ["a.jpg", "b.jpg"], "caption": ["x", None], "note": ["long " * 100] * 2})
    pq.write_table(table, tmp_path / "t.parquet")
    first, second = read_captions(tmp_path / "t.parquet").rows
    assert first.extra["note"] is second.extra["note"]
    assert (first.caption, second.caption) == ("x", None)
