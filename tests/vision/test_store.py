import json
import tracemalloc

import numpy as np
import pytest

from capmend import CapmendError
from capmend.formats import Item
from capmend.vision.features import Features
from capmend.vision.fingerprint import FAST, Fingerprint
from capmend.vision.imported import ImportedFeatures
from capmend.vision.store import FeatureStore

PRINT = Fingerprint(encoder="imported:test", dim=7)


def record(key, regions, seed=0):
    values = np.random.default_rng(seed).normal(size=(regions + 1, 7)).astype(np.float16).astype(np.float32)
    return Features(key, values[0], values[1:])


def test_records_of_any_size_come_back_exactly_after_reopening(tmp_path):
    counts = np.random.default_rng(0).integers(0, 700, 40)
    records = [record(f"k{i}", count, i) for i, count in enumerate(counts)]
    store = FeatureStore.create(tmp_path, PRINT)
    store.put(*records[:25])
    store.put(*records[20:])
    reopened = FeatureStore(tmp_path)
    assert len(reopened) == 40
    assert store.vectors.stat().st_size == (counts + 1).sum() * 7 * 2
    for features in records:
        np.testing.assert_array_equal(reopened.get(features.key).pooled, features.pooled)
        np.testing.assert_array_equal(reopened.get(features.key).regions, features.regions)
    assert reopened.get("absent") is None


def test_keeping_pooled_vectors_does_not_keep_the_regions(tmp_path):
    store = FeatureStore.create(tmp_path, PRINT)
    store.put(record("a", 10_000))
    tracemalloc.start()
    kept = [store.get("a").pooled for _ in range(20)]
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 10_000 * kept[0].nbytes


def test_half_a_record_left_by_a_kill_harms_nothing(tmp_path):
    store = FeatureStore.create(tmp_path, PRINT)
    store.put(record("a", 2))
    with store.vectors.open("ab") as file:
        file.write(b"\xff" * 13)
    store.put(record("b", 3, seed=1))
    np.testing.assert_array_equal(store.get("b").regions, record("b", 3, seed=1).regions)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e9])
def test_unusable_values_are_refused_with_their_whole_batch(tmp_path, value):
    store, bad = FeatureStore.create(tmp_path, PRINT), record("bad", 2)
    bad.regions[1, 3] = value
    with pytest.raises(CapmendError, match="NaN, infinite or huge"):
        store.put(record("good", 2), bad)
    assert len(store) == 0


def test_another_encoder_a_newer_version_and_lost_data_are_named(tmp_path):
    store = FeatureStore.create(tmp_path, PRINT)
    store.put(record("a", 2))
    with pytest.raises(CapmendError, match=r"imported:test.*imported:other"):
        FeatureStore.create(tmp_path, Fingerprint(encoder="imported:other", dim=7))
    store.vectors.write_bytes(b"12")
    with pytest.raises(CapmendError, match="lost data"):
        store.get("a")
    (tmp_path / "store.json").write_text(json.dumps({"version": 99}))
    with pytest.raises(CapmendError, match="newer capmend"):
        FeatureStore(tmp_path)


def test_a_copy_of_an_encoder_and_its_fast_path_are_accepted_but_another_grid_is_not():
    trained = Fingerprint(encoder="a/b", dim=7, grid=3, weights="123")
    fast_copy = trained.model_copy(update={"encoder": "/copy", "method": FAST})
    trained.require(fast_copy)
    assert fast_copy.digest != trained.digest
    with pytest.raises(CapmendError, match="different grid"):
        trained.require(trained.model_copy(update={"grid": 4}))


def test_imported_features_are_found_by_id_or_name_and_an_image_without_regions_is_reported(tmp_path):
    store = FeatureStore.create(tmp_path, PRINT)
    store.put(record("a", 2), record("empty", 0))
    store.name_all({"42": "a", "7": "empty"})
    asked = [42, "val\\COCO_val2014_000000000042.jpg", Item("x.jpg", [], None, 42, None), "7.jpg", "8.jpg"]
    *found, empty, absent = ImportedFeatures(store).see(asked)
    assert [features.key for features in found] == ["a"] * 3
    assert "no regions" in str(empty)
    assert "no features" in str(absent)
