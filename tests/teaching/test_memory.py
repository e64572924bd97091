import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from pathlib import Path

import pytest
from typer.testing import CliRunner

import capmend
from capmend import CapmendError
from capmend.cli.memory import app
from capmend.formats import Item
from capmend.pipeline import teach
from capmend.storage.model_folder import TAUGHT
from capmend.support.arrays import load_arrays, save_arrays, to_json
from capmend.teaching.memory import VERSION
from capmend.vision.fingerprint import Fingerprint

REX = {("rex.jpg", "dog", "beach", "spots"): ["Rex at the beach."]}
TOM = {("pets/tom.jpg", "cat", "lake", "stripes"): ["Tom, «le chat»,\tat the lake.", "A tabby."]}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_adding_makes_the_model_and_leaves_the_starter(school):
    before = contents(school.starter)
    assert astuple(school.add(REX | TOM))[:4] == (2, 0, 2, [])
    assert contents(school.starter) == before
    assert list(school.folder.parent.iterdir()) == [school.folder]
    _, tom = teach.taught(school.folder)
    assert (tom.name, tom.source, tom.captions) == ("pets/tom.jpg", "album", *TOM.values())
    with pytest.raises(CapmendError, match="starter model never changes"):
        teach.add(school.starter, school.items(REX), source="album")


def test_adding_an_image_again_replaces_it_and_removing_it_undoes_it(school):
    school.add(REX)
    assert astuple(school.add({scene: ["Fido at the beach."] for scene in REX}))[:4] == (1, 1, 1, [])
    assert (
        capmend.load(school.folder, features=school.store).caption("rex.jpg")[0].caption
        == "Fido at the beach."
    )
    assert teach.remove(school.folder, ["rex.jpg"]) == (1, 0)
    model = capmend.load(school.folder, features=school.store)
    assert model.caption("rex.jpg") == school.untaught.caption("rex.jpg")


def test_entries_are_listed_and_forgotten_by_key(school):
    assert teach.taught(school.folder) == teach.learnt_names(school.folder) == []
    assert teach.forget(school.folder, {"rex.jpg": None}) == 0
    school.add(REX)
    assert [(n.word, n.replaces, n.images) for n in teach.learnt_names(school.folder)] == [
        ("Rex", ("dog",), 1)
    ]
    school.add(TOM)
    assert teach.forget(school.folder, {"rex.jpg": ["Never said."], "nobody": None}) == 0
    assert teach.forget(school.folder, {"rex.jpg": None, "pets/tom.jpg": ["A tabby."]}) == 2
    (tom,) = teach.taught(school.folder)
    assert tom.captions == ["Tom, «le chat»,\tat the lake."]
    assert teach.forget(school.folder, {tom.key: tom.captions}) == 1
    assert teach.taught(school.folder) == []


def test_a_failed_change_changes_nothing(school, monkeypatch):
    lost = Item("lost.jpg", ["A caption."], None, None, None)
    with pytest.raises(CapmendError, match=r"lost\.jpg"):
        teach.add(school.folder, [lost], source="album", features=school.store)
    assert not school.folder.exists()
    report = teach.add(school.folder, [lost, *school.items(REX)], source="album", features=school.store)
    assert report.added == 1 and report.problems[0].startswith("lost.jpg: ")

    before = (school.folder / TAUGHT).read_bytes()
    with pytest.raises(CapmendError, match="was not taught nobody"):
        teach.remove(school.folder, ["rex.jpg", "nobody"])

    def half_written(path, data):
        path.write_text("half")
        raise OSError("the disk is full")

    monkeypatch.setattr(Path, "write_bytes", half_written)
    with pytest.raises(OSError, match="disk is full"):
        school.add(TOM)
    assert (school.folder / TAUGHT).read_bytes() == before


def test_changes_at_the_same_time_all_count(school):
    batches = [school.items({(f"dog{i}", "dog", "lake"): [f"Dog {i}"]}) for i in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda items: teach.add(school.folder, items, source="a", features=school.store), batches
            )
        )
    assert sorted(entry.name for entry in teach.taught(school.folder)) == ["dog0", "dog1", "dog2", "dog3"]


def test_a_folder_of_other_files_is_not_taken_over(school):
    school.folder.mkdir(parents=True)
    (school.folder / "notes.txt").write_text("mine")
    with pytest.raises(CapmendError, match="is not a model"):
        school.add(REX)
    assert contents(school.folder) == {"notes.txt": b"mine"}


def test_entries_of_a_newer_capmend_or_another_encoder_are_refused(school):
    school.add(REX)
    other = {"fingerprint": to_json(Fingerprint(encoder="imported:other", dim=5).model_dump())}
    save_arrays(school.folder / TAUGHT, load_arrays(school.folder / TAUGHT)[0] | other, version=VERSION)
    with pytest.raises(CapmendError, match="another encoder"):
        capmend.load(school.folder, features=school.store)
    save_arrays(school.folder / TAUGHT, load_arrays(school.folder / TAUGHT)[0], version=VERSION + 1)
    with pytest.raises(CapmendError, match="newer capmend"):
        capmend.load(school.folder, features=school.store)
    teach.clear(school.folder)
    assert teach.taught(school.folder) == []


def test_entries_with_zeroed_vectors_are_refused(school):
    school.add(REX)
    (entry,) = teach.taught(school.folder)
    path, vector = school.folder / TAUGHT, entry.pooled.astype("float16").tobytes()
    path.write_bytes(path.read_bytes().replace(vector, bytes(len(vector))))
    with pytest.raises(CapmendError, match=r"taught\.safetensors is missing or damaged: its checksum"):
        capmend.load(school.folder, features=school.store)


def test_the_commands(school, tmp_path):
    def run(command, *arguments, status=0):
        result = CliRunner().invoke(app, [command, str(school.folder), *map(str, arguments)])
        assert result.exit_code == status, result.exception
        return result.stdout

    school.items(REX)
    table = tmp_path / "pets.csv"
    table.write_text("file_name,caption\nrex.jpg,Rex at the beach.\nlost.jpg,Nothing.\n")
    assert "added 1 image; 1 in all" in run("add", table, "--features", school.store, status=3)
    assert "(1 replaced)" in run("add", table, "--features", school.store, "--exclude", "lost.*")
    school.add(TOM)
    assert [line.split("\t") for line in run("list").splitlines()] == [
        ["rex.jpg", "Rex at the beach.", str(table)],
        ["pets/tom.jpg", "Tom, «le chat», at the lake.", "album"],
        ["pets/tom.jpg", "A tabby.", "album"],
    ]
    assert [json.loads(run("list", "--json").splitlines()[1])["captions"]] == list(TOM.values())
    assert "dog -> Rex (1 image)" in run("list", "--names")
    run("remove", status=2)
    assert "removed 1 image; 1 left" in run("remove", table)
    assert "0 left" in run("remove", "tom.jpg")
    assert run("list") == ""
