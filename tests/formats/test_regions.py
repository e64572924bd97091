import base64
import json
import pickle

import h5py
import numpy as np
import pytest

from capmend.cli.features import import_features
from capmend.errors import CapmendError
from capmend.vision import importing
from capmend.vision.importing import import_regions
from capmend.vision.store import FeatureStore

RANDOM = np.random.default_rng(0)
FIXED = {name: RANDOM.random((36, 2048), dtype=np.float32) for name in (9, 391895, 70_000)}
ADAPTIVE = {name: RANDOM.random((count, 16), dtype=np.float32) for name, count in ((9, 10), (5, 100))}


def tsv(features):
    def field(array):
        return base64.b64encode(array.astype("<f4").tobytes()).decode()

    return "".join(
        f"{name}\t640\t480\t{len(array)}\t{field(np.zeros((len(array), 4)))}\t{field(array)}\r\n"
        for name, array in features.items()
    )


def assert_stored(folder, features):
    store = FeatureStore(folder)
    assert len(store) == len(features)
    for name, array in features.items():
        stored = store.get(store.find(str(name)))
        np.testing.assert_allclose(stored.regions, array, atol=1e-3)
        np.testing.assert_allclose(stored.pooled, array.mean(axis=0), atol=1e-3)


@pytest.mark.parametrize("features", [FIXED, ADAPTIVE])
def test_tsv_in_parts(tree, tmp_path, features):
    first, rest = tsv(features).split("\n", 1)
    folder = tree({"f.tsv.0": first, "f.tsv.1": rest})
    assert import_regions([folder / "f.tsv"], tmp_path / "store").imported == len(features)
    assert_stored(tmp_path / "store", features)


def test_a_folder_of_npz_with_each_tool_s_key(tmp_path):
    for (name, array), key in zip(FIXED.items(), ("feat", "features", "z"), strict=True):
        np.savez(tmp_path / f"{name}.npz", **{key: array})
        np.save(tmp_path / f"{name}.npy", np.zeros((36, 4)))
    assert not import_regions([tmp_path], tmp_path / "store").problems
    assert_stored(tmp_path / "store", FIXED)


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_hdf5_with_its_pickled_index(tmp_path, protocol):
    with h5py.File(tmp_path / "train36.hdf5", "w") as file:
        file["image_features"] = np.stack(list(FIXED.values()))
    index = {name: row for row, name in reversed(list(enumerate(FIXED)))}
    (tmp_path / "train36_imgid2idx.pkl").write_bytes(pickle.dumps(index, protocol))
    import_regions([tmp_path / "train36.hdf5"], tmp_path / "store")
    assert_stored(tmp_path / "store", FIXED)


def test_adaptive_hdf5_with_a_json_index(tmp_path):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["image_features"], file["pos_boxes"] = (
            np.concatenate(list(ADAPTIVE.values())),
            [[0, 10], [10, 110]],
        )
    (tmp_path / "ids.json").write_text(json.dumps(list(ADAPTIVE)))
    with pytest.raises(CapmendError, match="--index"):
        import_regions([tmp_path / "f.h5"], tmp_path / "store")
    import_regions([tmp_path / "f.h5"], tmp_path / "store", index=tmp_path / "ids.json")
    assert_stored(tmp_path / "store", ADAPTIVE)


def test_no_pickle_is_run_and_no_other_file_is_read(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return (tmp_path / "ran").mkdir, ()

    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["image_features"] = np.ones((1, 2, 2))
    (tmp_path / "f_imgid2idx.pkl").write_bytes(pickle.dumps({1: MakesAFolder()}))
    np.savez(tmp_path / "1.npz", feat=np.array([MakesAFolder()]))
    with h5py.File(tmp_path / "linked.h5", "w") as file:
        file.create_dataset("image_features", (1, 2, 2), "f4", external=[(str(tmp_path / "1.npz"), 0, 16)])
    for name, message in {
        "f.h5": "never run",
        "1.npz": "never loaded",
        "linked.h5": "lies in this file",
    }.items():
        with pytest.raises(CapmendError, match=message):
            import_regions([tmp_path / name], tmp_path / "store")
    assert not (tmp_path / "ran").exists()


def test_bad_images_are_named_and_the_rest_go_on(tree, tmp_path, run):
    bad = {1: np.full((2, 16), np.nan), 2: np.zeros((0, 16)), 3: np.ones((2, 8)), 4: np.full((2, 16), 1e9)}
    folder = tree({"f.tsv": tsv(ADAPTIVE | bad) + tsv({6: np.ones((2, 16))})[:-30]})
    result = run(import_features, folder, "-o", tmp_path / "store")
    assert result.exit_code == 3
    causes = [
        "1: its features hold NaN",
        "2: it has no regions",
        "3: its features have size 8",
        "exceed",
        "line 7",
    ]
    assert all(cause in line for cause, line in zip(causes, result.stderr.splitlines(), strict=True))
    assert_stored(tmp_path / "store", ADAPTIVE)


def test_a_stopped_import_goes_on(tree, tmp_path, monkeypatch):
    def stopped(label, total, images):
        yield from (next(images), next(images))
        raise KeyboardInterrupt

    monkeypatch.setattr(importing, "_BATCH", 2)
    folder = tree({"f.tsv": tsv(FIXED)})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(importing, "meter", stopped)
        import_regions([folder], tmp_path / "store")
    report = import_regions([folder], tmp_path / "store")
    assert (report.already_there, report.imported) == (2, 1)
    assert_stored(tmp_path / "store", FIXED)
