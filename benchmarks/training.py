"""`capmend train` on bottom-up features: the papers' recipes at full size, and cost as the data grows.

    python -m benchmarks.training --data DIR [PART...]

DIR holds coco-6k, whose captions go with random features. Commands run on one thread. Needs capmend[hdf5].
"""

import argparse
import base64
import json
import tempfile
from pathlib import Path

import h5py
import numpy as np

from benchmarks.photos import CAPMEND, measure
from capmend.training.recipe import load_recipe
from capmend.training.scaling import Size
from capmend.vision.features import Features
from capmend.vision.fingerprint import Fingerprint
from capmend.vision.store import FeatureStore

DIM, STEPS = 2048, 3
RANDOM = np.random.default_rng(0)


def regions(count):
    return RANDOM.random((count, DIM), dtype=np.float32)


def dataset(data, folder, train, dev):
    """A Karpathy file whose images have the ids 0, 1, ... and take their captions from coco-6k in turn."""
    real = json.loads((data / "coco-6k" / "dataset.json").read_bytes())["images"][:2000]
    images = [
        real[i % len(real)] | {"filename": f"{i}.jpg", "cocoid": i, "split": "train" if i < train else "val"}
        for i in range(train + dev)
    ]
    (folder / "dataset.json").write_text(json.dumps({"images": images}))
    return folder / "dataset.json"


def bottom_up_files(folder):
    """60 images: a third with 36 regions in a TSV file, and a third each with 10 to 100 in npz and HDF5."""
    with (folder / "a.tsv").open("w") as file:
        for i in range(20):
            boxes, features = (base64.b64encode(x).decode() for x in (np.zeros((36, 4), "<f4"), regions(36)))
            print(i, 640, 480, 36, boxes, features, sep="\t", file=file)
    (folder / "b").mkdir()
    for i in range(20, 40):
        np.savez(folder / "b" / f"{i}.npz", feat=regions(RANDOM.integers(10, 101)))
    ends = RANDOM.integers(10, 101, 20).cumsum()
    with h5py.File(folder / "c.hdf5", "w") as file:
        file["image_features"], file["pos_boxes"] = regions(ends[-1]), np.c_[[0, *ends[:-1]], ends]
    (folder / "c.json").write_text(json.dumps({40 + row: row for row in range(20)}))
    return [[folder / "a.tsv"], [folder / "b"], [folder / "c.hdf5", "--index", folder / "c.json"]]


def shortened(tables, prefix=""):
    """Flags that cut every stage of a recipe to a few steps."""
    if tables.get("epochs"):
        yield from (f"--set={prefix}epochs=1", f"--set={prefix}max_steps={STEPS}")
    for key, inner in tables.items():
        if isinstance(inner, dict):
            yield from shortened(inner, f"{prefix}{key}.")


def papers(data, folder):
    captions, store = dataset(data, folder, 54, 6), folder / "store"
    for source in bottom_up_files(folder):
        measure(*CAPMEND, "features", "import", *source, "-o", store)
    for name in ("recall-paper", "edit-paper"):
        model, short = folder / name, shortened(load_recipe(name, Size()).model_dump())
        cost = measure(
            *CAPMEND, "train", captions, "--features", store, "--recipe", name, "-o", model, *short
        )
        stages = json.loads((model / "report.json").read_bytes())["stages"]
        losses = ", ".join(f"{stage} {history[-1]['loss']:.3g}" for stage, history in stages.items())
        written = measure(*CAPMEND, "caption", captions, "--split=dev", "--features", store, "--model", model)
        print(f"{name}: {cost.seconds:.0f} s, peak {cost.peak:.0f} MB; losses: {losses}", flush=True)
        print(f"  {len(written.output.splitlines())} captions written")


def growth(data, folder):
    """One whole epoch of a small captioner with recall, from reading the captions to the report."""
    store = FeatureStore.create(folder / "store", Fingerprint(encoder="imported:random", dim=DIM))
    flags = "editnet=false dcnet=false careful=false text.min_count=1"
    flags += " captioner.cross_entropy={epochs=1,max_steps=99999,batch=100}"
    for train in (2_000, 20_000):
        for first in range(len(store), train + 100, 100):
            keys = [f"{i:016x}"[::-1] * 4 for i in range(first, first + 100)]
            store.put(*(Features(key, (own := regions(36)).mean(0), own) for key in keys))
            store.name_all({str(first + i): key for i, key in enumerate(keys)})
        command = ("train", dataset(data, folder, train, 100), "--features", store.folder, "--recipe=tiny")
        cost = measure(*CAPMEND, *command, "-o", folder / str(train), *(f"--set={x}" for x in flags.split()))
        size = store.vectors.stat().st_size / 1e6
        print(
            f"{5 * train} captions, {size:.0f} MB of features: {cost.seconds:.0f} s, peak {cost.peak:.0f} MB"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (papers, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--data", type=Path, required=True)
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        with tempfile.TemporaryDirectory() as work:
            parts[name](arguments.data, Path(work))
