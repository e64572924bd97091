"""Damaged caches mend themselves, and a damaged model is refused. Neither gives another answer."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import capmend
from capmend import CapmendError
from capmend.runs.journal import Journal
from capmend.storage.model_folder import MANIFEST, STARTER, TrainedModel, read_manifest, write_manifest
from capmend.vision.encoder import Encoder
from capmend.vision.extractor import FeatureExtractor
from capmend.vision.features import Features
from capmend.vision.fingerprint import Fingerprint
from capmend.vision.graph import Graph
from capmend.vision.imported import ImportedFeatures
from capmend.vision.importing import import_regions
from capmend.vision.runtime import session
from capmend.vision.store import FeatureCache, FeatureStore

FINGERPRINT = Fingerprint(encoder="a/b", dim=64, grid=2)
STARTER_FILES = list(json.loads((STARTER / MANIFEST).read_bytes())["files"])
DAMAGES = {
    "deleted": None,
    "emptied": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2 + 1],
    "zeroed": lambda data: bytes(len(data)),
    "half zeroed": lambda data: data[: len(data) // 2].ljust(len(data), b"\0"),
    "flipped": lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
}


def damage(path, kind):
    if DAMAGES[kind]:
        path.write_bytes(DAMAGES[kind](path.read_bytes()))
    else:
        path.unlink()


def features(number):
    values = np.random.default_rng(number).integers(1, 999, (5, 64)).astype(np.float32)
    return Features(f"image{number}", values[0], values[1:])


def drop_checksums(store):
    """As capmend 0.1 wrote it."""
    with closing(sqlite3.connect(store.folder / "index.sqlite")) as index:
        index.execute("DROP TABLE checksums")


def assert_right_or_absent(store, numbers):
    for number in numbers:
        if found := store.intact(f"image{number}"):
            np.testing.assert_array_equal(found.regions, features(number).regions)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CAPMEND_FEATURES", str(tmp_path / "features"))
    store = FeatureCache(FINGERPRINT)
    store.put(*map(features, range(9)))
    return store


@pytest.mark.parametrize("kind", DAMAGES)
@pytest.mark.parametrize("file", ["vectors.f16", "index.sqlite", "store.json"])
def test_a_damaged_feature_cache_mends_itself(cache, file, kind):
    damage(cache.folder / file, kind)
    reopened = FeatureCache(FINGERPRINT)
    reopened.put(features(20), features(21))
    assert_right_or_absent(reopened, range(22))
    reopened.put(*map(features, range(22)))
    assert all(f"image{number}" in reopened for number in range(22))
    assert_right_or_absent(reopened, range(22))


@pytest.mark.parametrize("kind", ["deleted", "emptied", "cut", "zeroed", "half zeroed"])
def test_records_without_checksums_never_stand_for_another_image(cache, kind):
    drop_checksums(cache)
    damage(cache.vectors, kind)
    reopened = FeatureCache(FINGERPRINT)
    reopened.put(*map(features, range(20, 30)))
    assert_right_or_absent(reopened, range(30))
    assert ("image0" in reopened) == (kind in ("cut", "half zeroed"))


def test_records_that_an_earlier_release_wrote_over_are_forgotten(cache):
    drop_checksums(cache)
    with closing(sqlite3.connect(cache.folder / "index.sqlite")) as index, index:
        index.execute("INSERT INTO records VALUES ('image20', 0, 5)")
    reopened = FeatureCache(FINGERPRINT)
    assert [number for number in range(21) if f"image{number}" in reopened] == [*range(1, 9)]


def test_processes_that_meet_one_damaged_index_rebuild_it_once(cache):
    other = FeatureCache(FINGERPRINT)
    damage(cache.folder / "index.sqlite", "zeroed")
    cache.put(features(20))
    other.put(features(21))
    assert "image20" in other
    assert "image21" in cache


def test_a_photo_keeps_its_features_when_the_cache_is_emptied(shared, cache):
    first, second = sorted((shared / "flickr8k" / "images").iterdir())[:2]
    extractor = FeatureExtractor(Encoder())
    (before,) = extractor.see([first])
    damage(extractor.store.vectors, "emptied")
    list(extractor.see([second]))
    (fresh,), (stored,) = extractor.see([first]), extractor.see([first])
    for after in (fresh, stored):
        np.testing.assert_array_equal(after.regions, before.regions)
        np.testing.assert_array_equal(after.picture(None), Image.open(first).convert("RGB"))
        assert after.grid == (3, 3)


def test_damaged_imported_features_are_an_error_until_they_are_imported_again(tmp_path):
    np.savez(tmp_path / "7.npz", feat=features(7).regions)
    import_regions([tmp_path / "7.npz"], tmp_path / "store")
    store = FeatureStore(tmp_path / "store")
    damage(store.vectors, "flipped")
    with pytest.raises(CapmendError, match="lost data; repeat the command"):
        list(ImportedFeatures(store).see([7]))
    assert import_regions([tmp_path / "7.npz"], store.folder).imported == 1
    (found,) = ImportedFeatures(store).see([7])
    np.testing.assert_array_equal(found.regions, features(7).regions)
    damage(store.folder / "index.sqlite", "zeroed")
    with pytest.raises(CapmendError, match="import its features again"):
        FeatureStore(store.folder)


def test_a_cache_that_cannot_be_written_is_named_with_its_variable(tmp_path, monkeypatch):
    (tmp_path / "blocked").touch()  # permissions would not stop the superuser
    for variable, use in (
        ("CAPMEND_FEATURES", lambda: FeatureCache(FINGERPRINT)),
        ("CAPMEND_FEATURES", lambda: Journal(tmp_path / "blocked" / "journal.sqlite", "run")),
        ("CAPMEND_CACHE", lambda: session("key", bytes)),
    ):
        monkeypatch.setenv(variable, str(tmp_path / "blocked"))
        with pytest.raises(CapmendError, match=f"blocked.* cannot be written.*set {variable}"):
            use()


@pytest.mark.parametrize("kind", DAMAGES)
def test_a_damaged_graph_is_built_again_and_a_sound_one_is_not(tmp_path, monkeypatch, kind):
    monkeypatch.setenv("CAPMEND_CACHE", str(tmp_path))
    weight, built = features(0).regions, []

    def build():
        built.append(graph := Graph())
        return graph.serialise({"x": [1, 64]}, [graph.linear("x", weight, np.zeros(4, np.float32))])

    session("a/b", build)
    damage(tmp_path / "graphs" / "a" / "b.onnx", kind)
    for _ in range(2):
        (result,) = session("a/b", build).run(None, {"x": np.ones((1, 64), np.float32)})
        np.testing.assert_array_equal(result[0], weight.sum(1))
    assert len(built) == 2


def test_a_truncated_encoder_is_named(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"junk")
    for name in ("config.json", "preprocessor_config.json"):
        (tmp_path / name).write_text("{}")
    with pytest.raises(CapmendError, match="is damaged; copy it again"):
        Encoder(str(tmp_path))


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(STARTER, tmp_path / "model")


def test_the_starter_lists_its_files_as_they_are(model):
    write_manifest(model, read_manifest(model))
    assert json.loads((model / MANIFEST).read_bytes()) == json.loads((STARTER / MANIFEST).read_bytes())


@pytest.mark.parametrize("kind", ["deleted", "half zeroed"])
@pytest.mark.parametrize("file", STARTER_FILES)
def test_a_damaged_part_of_a_model_is_named_when_it_is_opened(model, file, kind):
    damage(model / file, kind)
    with pytest.raises(CapmendError, match=f"{Path(file).name} is missing or damaged; copy or train"):
        capmend.load(model)


@pytest.mark.parametrize(
    ("file", "kind"), [("lexicon.safetensors", "deleted"), ("careful/cloze.safetensors", "cut")]
)
def test_a_model_that_lists_no_files_opens_and_its_lost_parts_are_named(model, file, kind):
    fields = json.loads((model / MANIFEST).read_bytes())
    del fields["files"]
    (model / MANIFEST).write_text(json.dumps(fields | {"version": 1}))
    assert TrainedModel.load(model).manifest == read_manifest(STARTER)
    damage(model / file, kind)
    with pytest.raises(
        CapmendError, match=f"{Path(file).name} is missing or damaged|text side, which is missing"
    ):
        capmend.load(model, quick=True).check([], [])


def test_windows_line_ends_are_no_damage(model):
    for path in model.rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert TrainedModel.load(model).manifest == read_manifest(STARTER)


def test_a_model_saved_over_another_takes_none_of_its_parts(model):
    toy = TrainedModel.load(Path(__file__).parents[1] / "stored" / "1" / "model")
    toy.save(model)
    assert TrainedModel.load(model).recaller.lexicon is None


def test_a_model_of_an_unknown_tokenizer_is_refused(model):
    write_manifest(model, read_manifest(model).model_copy(update={"tokenizer": "bpe-1"}))
    with pytest.raises(CapmendError, match="bpe-1"):
        capmend.load(model)
