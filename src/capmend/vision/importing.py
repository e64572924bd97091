"""Streaming region features into a feature store. A repeated import goes on where the last one stopped."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from capmend.errors import CapmendError
from capmend.formats.discovery import is_image, split_suffix, walk
from capmend.formats.regions import Regions, hdf5, npz, tsv
from capmend.support.progress import meter
from capmend.vision.features import Features, content_key
from capmend.vision.fingerprint import Fingerprint
from capmend.vision.store import STORED, FeatureStore

_BATCH = 64  # images in one transaction
_GIVE_UP = 50  # failures with no success: these are not region features


@dataclass
class ImportReport:
    imported: int = 0
    already_there: int = 0
    problems: list[str] = field(default_factory=list)


def import_regions(
    sources: Sequence[Path], folder: Path, *, name: str = "regions", index: Path | None = None
) -> ImportReport:
    """Import files, or folders of them. An image whose features are unusable is reported and left out."""
    report = ImportReport()
    files = [path for source in sources for path in _files(source)]
    if index and len(files) > 1:
        raise CapmendError("--index describes one HDF5 file: import the files one at a time")

    def open_store(dim: int) -> FeatureStore:
        return FeatureStore.create(folder, Fingerprint(encoder=f"imported:{name}", dim=dim))

    store = open_store(FeatureStore(folder).fingerprint.dim) if (folder / "store.json").exists() else None
    batch: dict[str, Features] = {}

    def flush() -> None:
        if store is not None and batch:
            store.put(*batch.values())
            store.name_all({alias: features.key for alias, features in batch.items()})
            batch.clear()

    for given, load in meter("importing", None, (image for path in files for image in _read(path, index))):
        alias = split_suffix(given)[0] if is_image(given) else given
        if alias in batch or (store is not None and (store.find(alias) or "") in store):
            report.already_there += 1
            continue
        try:
            batch[alias] = _features(load(), None if store is None else store.fingerprint.dim)
        except CapmendError as error:
            report.problems.append(f"{given[:100]}: {error}")
            if len(report.problems) >= _GIVE_UP and not report.imported + report.already_there:
                break
            continue
        if store is None:
            store = open_store(len(batch[alias].pooled))
        report.imported += 1
        if len(batch) == _BATCH:
            flush()
    flush()
    if not report.imported + report.already_there:
        raise CapmendError(f"nothing was imported: {next(iter(report.problems), 'the files are empty')}")
    return report


def _kind(name: str) -> str | None:
    stem, suffix = split_suffix(name)
    if suffix[1:].isdigit():  # `.tsv.0`, `.tsv.1`
        suffix = split_suffix(stem)[1]
    return {".tsv": "tsv", ".npz": "npz", ".npy": "npy", ".h5": "hdf5", ".hdf5": "hdf5"}.get(suffix)


def _files(source: Path) -> list[Path]:
    if source.is_dir():
        names = [name for name in walk(source) if _kind(name)]
        if any(_kind(name) == "npz" for name in names):  # beside these, `.npy` files hold boxes and means
            names = [name for name in names if _kind(name) != "npy"]
    elif source.exists():
        return [source]
    else:
        parts = source.parent.glob("*.[0-9]*")
        if found := sorted(part for part in parts if part.stem == source.name):
            return found
        raise CapmendError(f"{source}: no such file or folder")
    if not names:
        raise CapmendError(f"{source} holds no .tsv, .npz or .hdf5 files")
    return [source / name for name in names]


def _read(path: Path, index: Path | None) -> Iterator[Regions]:
    kind = _kind(path.name)
    if kind is None:
        raise CapmendError(f"{path}: region features come as .tsv, .npz or .hdf5")
    return hdf5.read(path, index) if kind == "hdf5" else (tsv if kind == "tsv" else npz).read(path)


def _features(values: np.ndarray, dim: int | None) -> Features:
    if not values.size:
        raise CapmendError("it has no regions")
    if values.ndim not in (2, 3) or values.dtype.kind not in "fiu":  # a grid is (height, width, dim)
        raise CapmendError(f"an array of {values.dtype}, shape {values.shape}, is not regions by features")
    if dim not in (None, values.shape[-1]):
        raise CapmendError(f"its features have size {values.shape[-1]}, but the store's have size {dim}")
    if not np.isfinite(values).all():
        raise CapmendError("its features hold NaN or infinity")
    regions = values.reshape(-1, values.shape[-1]).astype("<f4", copy=False)
    if np.abs(regions).max() > np.finfo(STORED).max:
        raise CapmendError(f"its features exceed {np.finfo(STORED).max:.0f}, the most that a store holds")
    return Features(content_key(regions.tobytes()), regions.mean(axis=0), regions)
