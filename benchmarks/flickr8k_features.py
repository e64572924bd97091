"""Convert precomputed fp32 SigLIP features of Flickr8k into a feature store, for `--features`.

python -m benchmarks.flickr8k_features --data DIR -o STORE
"""

import argparse
from pathlib import Path

import numpy as np

from capmend.vision.encoder import Encoder
from capmend.vision.features import Features, content_key
from capmend.vision.store import FeatureStore


def convert(data: Path, folder: Path, most: int | None = None) -> FeatureStore:
    """Each split's file has names, and 8-bit codes for the pooled vector and a 3 × 3 grid."""
    store = FeatureStore.create(folder, Encoder(grid=3, fast=False).fingerprint)
    for split in ("train", "dev", "test"):
        arrays = np.load(data / "flickr8k-features" / f"{split}.npz")
        names = arrays["names"][:most].tolist()
        vectors = arrays["codes"][:most] * arrays["scale"] + arrays["offset"]
        keys = [content_key((data / "flickr8k" / "images" / name).read_bytes()) for name in names]
        store.put(*(Features(key, rows[0], rows[1:]) for key, rows in zip(keys, vectors, strict=True)))
        store.name_all(dict(zip(names, keys, strict=True)))
    return store


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--output", "-o", type=Path, required=True)
    arguments = parser.parse_args()
    print(f"{len(convert(arguments.data, arguments.output))} images")
