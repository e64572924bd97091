"""The feature store: filled once, read through memory maps, safe under kills and between processes.

`vectors.f16` only grows. A record is the pooled vector and then the regions. It is on disk before
`index.sqlite` names it, and SQLite's write lock guards the append, so a kill leaves at most unused bytes.
"""

import json
import mmap
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from capmend.errors import CapmendError, refuse_newer
from capmend.support.files import write_text
from capmend.support.machine import features_folder
from capmend.vision.features import Features
from capmend.vision.fingerprint import Fingerprint

VERSION = 1
STORED = np.dtype("<f2")
SCHEMA = """
CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, offset INTEGER, rows INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS aliases (alias TEXT PRIMARY KEY, key TEXT) WITHOUT ROWID;
"""


class FeatureStore:
    def __init__(self, folder: Path) -> None:
        """Open a store that exists."""
        self.folder = Path(folder)
        try:
            header = json.loads((self.folder / "store.json").read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValueError) as error:
            raise CapmendError(f"{folder} is not a feature store: it has no readable store.json") from error
        refuse_newer(f"the feature store {folder}", header["version"], VERSION)
        self.fingerprint = Fingerprint(**header["fingerprint"])
        self.vectors = self.folder / "vectors.f16"
        self._lock = threading.RLock()
        with self._guard():
            self._index = sqlite3.connect(self.folder / "index.sqlite", timeout=600, check_same_thread=False)
            self._index.executescript(SCHEMA)

    @classmethod
    def create(cls, folder: Path, fingerprint: Fingerprint) -> "FeatureStore":
        """Open the store in `folder`, making it if need be."""
        if not (folder / "store.json").exists():
            folder.mkdir(parents=True, exist_ok=True)
            header = {"version": VERSION, "fingerprint": fingerprint.model_dump()}
            write_text(folder / "store.json", json.dumps(header, indent=1) + "\n")
        store = cls(folder)
        if store.fingerprint.digest != fingerprint.digest:
            held = store.fingerprint
            raise CapmendError(
                f"{folder} holds features of {held.encoder} (size {held.dim}), "
                f"not of {fingerprint.encoder} (size {fingerprint.dim})"
            )
        return store

    @classmethod
    def cached(cls, fingerprint: Fingerprint) -> "FeatureStore":
        """This user's store for an encoder."""
        return cls.create(features_folder() / fingerprint.digest, fingerprint)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise CapmendError(f"the feature store {self.folder} cannot be used: {error}") from error

    def _one(self, query: str, *values: str) -> tuple | None:
        with self._guard():
            return self._index.execute(query, values).fetchone()

    def __contains__(self, key: str) -> bool:
        return self.locate(key) is not None

    def __len__(self) -> int:
        return (self._one("SELECT count(*) FROM records") or (0,))[0]

    def locate(self, key: str) -> tuple[int, int] | None:
        """A record's offset and rows, for `read`."""
        return self._one("SELECT offset, rows FROM records WHERE key = ?", key)

    def get(self, key: str) -> Features | None:
        place = self.locate(key)
        return self.read(key, *place) if place else None

    def read(self, key: str, offset: int, rows: int) -> Features:
        """Only this record is mapped, so resident memory does not grow with the store."""
        count = rows * self.fingerprint.dim
        start = offset - offset % mmap.ALLOCATIONGRANULARITY
        length = offset - start + count * STORED.itemsize
        try:
            with (
                self.vectors.open("rb") as file,
                mmap.mmap(file.fileno(), length, access=mmap.ACCESS_READ, offset=start) as view,
            ):
                vectors = np.frombuffer(view, STORED, count, offset - start).astype(np.float32)
        except (ValueError, FileNotFoundError) as error:
            raise CapmendError(f"the feature store {self.folder} has lost data; delete it") from error
        vectors = vectors.reshape(rows, -1)
        pooled = vectors[0].copy()  # a view would keep the regions in memory
        return Features(key, pooled, vectors[1:], grid=self.fingerprint.grid_shape)

    def put(self, *batch: Features) -> None:
        """Store a batch in one transaction. Keys that are already there keep their features."""
        records = {features.key: self._record(features) for features in batch}
        if not records:
            return
        with self._guard(), self._index:
            self._index.execute("BEGIN IMMEDIATE")
            with self.vectors.open("ab") as file:
                for key, record in records.items():
                    if key not in self:
                        entry = (key, file.tell(), len(record))
                        self._index.execute("INSERT INTO records VALUES (?, ?, ?)", entry)
                        file.write(record.tobytes())
                file.flush()
                os.fsync(file.fileno())

    def _record(self, features: Features) -> np.ndarray:
        record = np.vstack([features.pooled, features.regions])
        if record.shape[1] != self.fingerprint.dim:
            raise CapmendError(
                f"features of size {record.shape[1]} in a store of size {self.fingerprint.dim}"
            )
        if not (np.abs(record) <= np.finfo(STORED).max).all():
            raise CapmendError("features hold NaN, infinite or huge values")
        return record.astype(STORED)

    def name(self, alias: str, key: str) -> None:
        """Let imported features, which have no image, be found by the image's id or file stem."""
        self.name_all({alias: key})

    def name_all(self, aliases: dict[str, str]) -> None:
        with self._guard(), self._index:
            self._index.executemany("INSERT OR REPLACE INTO aliases VALUES (?, ?)", aliases.items())

    def find(self, alias: str) -> str | None:
        found = self._one("SELECT key FROM aliases WHERE alias = ?", alias)
        return found[0] if found else None
