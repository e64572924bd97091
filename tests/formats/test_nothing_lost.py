"""Keeping, overwriting, dry runs, undo, kills and full disks."""

import errno
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import zipfile
from dataclasses import replace

import pytest

from capmend.cli.undo import undo as undo_command
from capmend.errors import CapmendError
from capmend.formats import Destination, ReadOptions, Row, read_captions, read_images
from capmend.formats.columns import own_columns
from capmend.formats.undo import undo
from capmend.formats.writing import already_captioned, check_destination, write_captions
from capmend.support import files


def snapshot(folder):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and ".capmend" not in str(path)
    }


def caption_all(folder, text="new", kind="txt", **options):
    source = read_images(folder)
    rows = [replace(row, caption=text) for row in source.rows]
    return write_captions(rows, Destination(None, kind, **options), source=source)


def captions(folder):
    return [row.caption for row in read_captions(folder).rows]


@pytest.fixture
def folder(tree):
    return tree("a.jpg", "b.jpg", "sub/c.jpg", {"a.txt": "\ufeffmine\r\n", "sub/c.txt": " \n"})


def test_hand_written_captions_are_untouched_unless_asked_and_then_undoable(folder, run):
    assert already_captioned(read_captions(folder).rows, Destination(None, "txt")) == [True, False, False]
    original = snapshot(folder)
    assert caption_all(folder).kept == [folder / "a.txt"]
    assert captions(folder) == ["mine", "new", "new"]
    filled = snapshot(folder)

    assert "'mine' -> 'newer'" in caption_all(folder, "newer", overwrite=True, dry_run=True).summary()
    assert snapshot(folder) == filled
    assert len(caption_all(folder, "newer", overwrite=True).replaced) == 3
    assert len(caption_all(folder, "newer", overwrite=True).unchanged) == 3

    assert "would restore" in run(undo_command, folder, "--dry-run").stdout
    assert captions(folder) == ["newer"] * 3
    moved = folder.rename(folder.with_name("moved"))
    assert run(undo_command, moved).exit_code == 0
    assert snapshot(moved.rename(folder)) == filled
    undo(folder)
    assert snapshot(folder) == original
    assert not list(folder.rglob(".capmend*"))
    with pytest.raises(CapmendError, match="nothing to undo"):
        undo(folder)


def test_undo_keeps_later_edits_and_the_original_too(folder, run, records):
    caption_all(folder, overwrite=True)
    (folder / "a.txt").write_text("typed since")
    result = run(undo_command, folder)
    assert result.exit_code == 3
    assert captions(folder) == ["typed since", None, None]
    (aside,) = records.glob("*a.txt")
    assert b"mine" in aside.read_bytes() and str(aside) in result.stderr


def test_undo_of_one_file_leaves_the_others_undoable(folder):
    caption_all(folder, overwrite=True)
    undo(folder / "b.txt")
    assert captions(folder) == ["new", None, "new"]
    undo(folder)
    assert captions(folder) == ["mine", None, None]


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"version": 4}, "newer capmend"),
        ({"version": 1, "files": {"../x": {"before": "x", "after": ""}}}, "not in its folder"),
    ],
)
def test_an_undo_record_is_not_trusted(folder, records, header, message):
    caption_all(folder / "sub")
    with zipfile.ZipFile(next(records.glob("*.zip")), "w") as archive:
        archive.writestr("record.json", json.dumps(header))
    with pytest.raises(CapmendError, match=message):
        undo(folder)
    caption_all(folder / "a.jpg", overwrite=True)
    assert undo(folder / "a.txt").restored  # that record is about another folder


@pytest.mark.parametrize("written_since", [False, True])
def test_an_undo_record_of_version_1_opens_and_moves_out_at_the_next_write(tree, written_since):
    folder = tree("a.jpg", {"a.txt": "abc"})
    (folder / ".capmend-undo").mkdir()
    after = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    with zipfile.ZipFile(folder / f".capmend-undo/{1:020}-{1:020}.zip", "w") as archive:
        archive.writestr("0/a.txt", "mine")
        archive.writestr(
            "record.json",
            json.dumps({"version": 1, "files": {"a.txt": {"before": "0/a.txt", "after": after}}}),
        )
    if written_since:
        caption_all(folder, overwrite=True)
        assert not (folder / ".capmend-undo").exists()
        undo(folder)
    undo(folder)
    assert (folder / "a.txt").read_text() == "mine"
    assert sorted(path.name for path in folder.iterdir()) == ["a.jpg", "a.txt"]


def test_undo_takes_the_longest_names(tree):
    name = "n" * 250
    folder = tree(f"{name}.jpg", {f"{name}.txt": "mine"})
    caption_all(folder, overwrite=True)
    undo(folder)
    assert captions(folder) == ["mine"]
    caption_all(folder, overwrite=True)
    (folder / f"{name}.txt").write_text("typed since")
    assert "its earlier contents are in" in undo(folder).problems[0]


def test_records_expire_by_age_and_then_by_size(folder, records, monkeypatch):
    for text in ("one", "two", "three"):
        caption_all(folder / "a.jpg", text, overwrite=True)
    oldest, *others = sorted(records.iterdir())
    os.utime(oldest, (0, 0))
    caption_all(folder / "a.jpg", "four", overwrite=True)
    assert sorted(records.iterdir())[:-1] == others
    monkeypatch.setattr("capmend.formats.undo.KEPT_BYTES", 1)
    caption_all(folder / "a.jpg", "five", overwrite=True)
    assert len(list(records.iterdir())) == 1
    undo(folder)
    assert captions(folder)[0] == "four"


def test_a_write_into_a_linked_file_that_stops_halfway_is_taken_back(folder, monkeypatch):
    (folder / "twin").hardlink_to(folder / "a.txt")
    original, copy, calls = snapshot(folder), shutil.copyfileobj, iter([True])

    def half(source, target, *size):
        if getattr(target, "name", None) == str(folder / "a.txt") and next(calls, False):
            target.write(source.read(4))
            raise KeyboardInterrupt
        copy(source, target, *size)

    monkeypatch.setattr(shutil, "copyfileobj", half)
    with pytest.raises(KeyboardInterrupt):
        caption_all(folder / "a.jpg", "a longer caption", overwrite=True)
    assert snapshot(folder) == original


WRITER = """
import os, signal, sys, pathlib, dataclasses
from capmend.formats import Destination, read_captions
from capmend.formats.writing import write_captions
rows = [dataclasses.replace(row, caption="new") for row in read_captions(pathlib.Path(sys.argv[1])).rows]
steps = int(sys.argv[2])
def count(event, arguments):
    global steps
    if event in ("open", "os.rename") and not (steps := steps - 1):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
write_captions(rows, Destination(None, "txt", overwrite=True))
"""


@pytest.mark.parametrize("seed", range(8))
def test_a_kill_while_writing_loses_neither_originals_nor_undo(tree, records, seed):
    names = [f"{part}/{number}" for part in "xyz" for number in range(4)]
    folder = tree(*(f"{name}.jpg" for name in names), {f"{name}.txt": f"mine {name}" for name in names[1:]})
    original = snapshot(folder)
    steps = random.Random(seed).randint(1, 65)
    assert subprocess.run([sys.executable, "-c", WRITER, folder, str(steps)]).returncode == -signal.SIGKILL
    for name, caption in zip(names, captions(folder), strict=True):
        assert caption in ("new", f"mine {name}" if name != names[0] else None)
    if seed % 2 or not list(records.glob("*.zip")):
        caption_all(folder, overwrite=True)
        assert captions(folder) == ["new"] * len(names)
    undo(folder)
    assert snapshot(folder) == original


def test_a_full_disk_stops_the_run_and_the_next_goes_on(folder, monkeypatch):
    original, fsync, room = snapshot(folder), os.fsync, iter(range(2))

    def limited(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space.*b\.txt"):
        patch.setattr(os, "fsync", limited)
        caption_all(folder, overwrite=True)
    assert not list(folder.rglob("*.tmp"))
    assert len(caption_all(folder, overwrite=True).written) == 2
    undo(folder)
    assert snapshot(folder) == original


def test_atomic_writes_keep_permissions_and_the_old_file_on_failure(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    path.chmod(0o640)
    with pytest.raises(KeyboardInterrupt), files.atomic_write(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
    files.write_text(path, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o640)


def test_a_table_is_replaced_only_if_asked_or_if_capmend_wrote_it(tmp_path):
    path = tmp_path / "out.csv"
    write_captions([Row("a.jpg", "x")], Destination(path))
    assert write_captions([Row("a.jpg", "x")], Destination(path)).unchanged == [path]
    assert list(tmp_path.iterdir()) == [path]
    assert write_captions([Row("a.jpg", "y")], Destination(path)).replaced == [path]
    with pytest.raises(CapmendError, match="--overwrite"):
        check_destination([], Destination(path), source=read_captions(path))

    path.write_text("image,caption\na.jpg,mine\n")
    with pytest.raises(CapmendError, match="--overwrite"):
        write_captions([Row("a.jpg", "z")], Destination(path))
    write_captions([Row("a.jpg", "z")], Destination(path, overwrite=True, dry_run=True))
    assert captions(path) == ["mine"]
    write_captions([Row("a.jpg", "z")], Destination(path, overwrite=True))
    assert captions(path) == ["z"]
    undo(path)
    assert captions(path) == ["mine"]


@pytest.mark.parametrize(
    ("path", "format", "message"),
    [
        ("out.xlsx", None, "--to"),
        ("out", "yaml", "unknown output format"),
        ("a.jpg/out.csv", None, "is a file"),
        ("a.jpg", "txt", "is a file"),
        ("sub", "csv", "is a folder"),
        (None, "parquet", "standard output"),
    ],
)
def test_a_bad_destination_is_refused_before_the_work(folder, path, format, message):
    with pytest.raises(CapmendError, match=message):
        check_destination([], Destination(path and folder / path, format))


def test_imagefolder_metadata_is_merged(tree):
    records = [
        {"file_name": "a.jpg", "text": "mine", "stars": 5},
        {"file_name": "b.jpg", "text": "", "stars": 1},
    ]
    folder = tree(
        "train/a.jpg",
        "train/b.jpg",
        "train/c.jpg",
        {"train/metadata.jsonl": "\n".join(map(json.dumps, records))},
    )
    original = snapshot(folder)
    assert already_captioned(read_captions(folder).rows, Destination(folder, "imagefolder")) == [
        True,
        False,
        False,
    ]
    caption_all(folder, kind="imagefolder", overwrite=False)
    written = list(map(json.loads, (folder / "train/metadata.jsonl").read_text().splitlines()))
    assert written == [records[0], records[1] | {"text": "new"}, {"file_name": "c.jpg", "text": "new"}]
    caption_all(folder, kind="imagefolder", overwrite=True)
    assert captions(folder) == ["new"] * 3
    undo(folder)
    undo(folder)
    assert snapshot(folder) == original


def test_a_column_named_caption_survives_beside_the_chosen_one(tree, capsysbinary):
    path = tree({"c.csv": "image,caption,text\na.jpg,x,y\n"}) / "c.csv"
    write_captions(read_captions(path, ReadOptions(caption_column="text")).rows, Destination())
    assert json.loads(capsysbinary.readouterr().out) == {
        "file_name": "a.jpg",
        "caption": "y",
        "source_caption": "x",
    }


def test_two_images_that_share_a_sidecar_are_reported(tree):
    folder = tree("a.jpg", "a.png")
    rows = [replace(row, caption=f"two\nlines of {row.file_name}") for row in read_captions(folder).rows]
    assert "a.png: not written" in write_captions(rows, Destination(None, "txt")).problems[0]
    assert (folder / "a.txt").read_text() == "two lines of a.jpg\n"


@pytest.mark.parametrize(
    ("kind", "overwrite"), [("txt", False), ("txt", True), ("xmp", False), ("xmp", True)]
)
def test_an_unreadable_sidecar_is_not_replaced(tree, kind, overwrite):
    folder = tree("a.jpg", {f"a.{kind}": b"caf\xe9"})
    assert caption_all(folder, kind=kind, overwrite=overwrite).problems
    assert (folder / f"a.{kind}").read_bytes() == b"caf\xe9"


def test_no_path_in_a_caption_file_makes_a_write_outside(tree, tmp_path):
    folder = tree("private/p.jpg", "set/a.jpg")
    (folder / "set/link").symlink_to(folder / "private")
    names = ["a.jpg", "../private/p.jpg", f"{folder}/private/p.jpg", "link/p.jpg"]
    (folder / "set/c.csv").write_text("image,caption\n" + "".join(f"{name},x\n" for name in names))
    rows = read_captions(folder / "set/c.csv").rows
    report = write_captions(rows, Destination(None, "txt", overwrite=True))
    assert (report.written, len(report.problems)) == ([folder / "set/a.txt"], 3)
    assert "a link leads out" in write_captions(rows, Destination(folder / "set", "txt")).problems[0]
    assert list((folder / "private").iterdir()) == [folder / "private/p.jpg"]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"original": "A cat.", "edits": []}, {"note": "ask Anna", "doubt": "some"}),
        ({"doubt": 0.1, "claims": "[]", "note": ""}, {"fit": "slim"}),
        ({}, {"original": "scan 12", "edits": "cropped", "doubt": "none", "claims": "by the estate"}),
    ],
)
def test_a_user_s_column_is_not_taken_for_one_of_capmend_s(ours, theirs):
    assert own_columns(ours | theirs) & {*ours, *theirs} == {*ours}
