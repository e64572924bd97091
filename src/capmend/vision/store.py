"""The feature store: filled once, read a record at a time, safe under kills and between processes.

`vectors.f16` only grows. A record is the pooled vector and then the regions. It is on disk before
`index.sqlite` names it, and SQLite's write lock guards the append, so a kill leaves at most unused bytes.
"""

import json
import os
import sqlite3
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np
from filelock import FileLock

from capmend.errors import CapmendError, ResourceError, refuse_newer
from capmend.support.databases import connect, is_damage, is_sound
from capmend.support.files import write_text
from capmend.support.machine import features_folder, unwritable_cache
from capmend.vision.features import Features
from capmend.vision.fingerprint import Fingerprint

VERSION = 1
STORED = np.dtype("<f2")
SCHEMA = """
CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, offset INTEGER, rows INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS aliases (alias TEXT PRIMARY KEY, key TEXT) WITHOUT ROWID;
"""
# capmend 0.1 wrote no checksums, so the table is optional: its stores open even where they are read-only.
CHECKSUMS = "CREATE TABLE IF NOT EXISTS checksums (key TEXT PRIMARY KEY, crc INTEGER) WITHOUT ROWID"
# Once the vectors have been cut short, new records land where the index still places old ones.
FORGET_LOST = """
DELETE FROM records WHERE key IN (
    SELECT key FROM (
        SELECT key, offset, offset + rows * :row_bytes AS stop,
            lead(offset) OVER by_place AS next, lag(offset + rows * :row_bytes) OVER by_place AS previous
        FROM records WHERE key NOT IN (SELECT key FROM checksums) WINDOW by_place AS (ORDER BY offset)
    ) WHERE stop > :size OR stop > next OR offset < previous
)
"""
T = TypeVar("T")


class LostData(ResourceError):
    """Part of a store is not as it was written."""


class FeatureStore:
    def __init__(self, folder: Path) -> None:
        """Open a store that exists."""
        self.folder = Path(folder)
        self.vectors = self.folder / "vectors.f16"
        self.fingerprint = self._read_header()
        self._lock = threading.RLock()
        self._swept = self._busy = False
        self._index = self._guarded(lambda: connect(self.folder / "index.sqlite"))
        self._guarded(lambda: self._index.executescript(SCHEMA))

    @classmethod
    def create(cls, folder: Path, fingerprint: Fingerprint) -> "FeatureStore":
        """Open the store in `folder`, making it if need be."""
        if not (folder / "store.json").exists():
            _write_header(folder, fingerprint)
        store = cls(folder)
        if store.fingerprint.digest != fingerprint.digest:
            held = store.fingerprint
            raise CapmendError(
                f"{folder} holds features of {held.encoder} (size {held.dim}), "
                f"not of {fingerprint.encoder} (size {fingerprint.dim})"
            )
        return store

    def __contains__(self, key: str) -> bool:
        """Whether the store holds these features, undamaged."""
        return self.intact(key) is not None

    def __len__(self) -> int:
        return (self._one("SELECT count(*) FROM records") or (0,))[0]

    def get(self, key: str) -> Features | None:
        """None if the store never had them. Damaged features are an error."""
        place = self._one("SELECT offset, rows FROM records WHERE key = ?", key)
        if place is None:
            return None
        offset, rows = place
        data = b""
        with suppress(FileNotFoundError), self.vectors.open("rb", buffering=0) as file:
            file.seek(offset)
            data = file.read(rows * self._row_bytes)
        if len(data) != rows * self._row_bytes or not self._is_whole(key, data):
            raise LostData(
                f"the feature store {self.folder} has lost data; repeat the command that filled it"
            )
        vectors = np.frombuffer(data, STORED).astype(np.float32).reshape(rows, -1)
        pooled = vectors[0].copy()  # a view would keep the regions in memory
        return Features(key, pooled, vectors[1:], grid=self.fingerprint.grid_shape)

    def intact(self, key: str) -> Features | None:
        """For callers that can compute the features again: damaged ones count as absent."""
        try:
            return self.get(key)
        except LostData:
            return None

    def put(self, *batch: Features) -> None:
        """Store a batch in one transaction. Keys that are already there keep their features, if intact."""
        if records := {features.key: self._record(features) for features in batch}:
            self._guarded(lambda: self._append(records))

    def name_all(self, aliases: dict[str, str]) -> None:
        """Let imported features, which have no image, be found by the image's id or file stem."""

        def insert() -> None:
            with self._index:
                self._index.executemany("INSERT OR REPLACE INTO aliases VALUES (?, ?)", aliases.items())

        self._guarded(insert)

    def find(self, alias: str) -> str | None:
        found = self._one("SELECT key FROM aliases WHERE alias = ?", alias)
        return found[0] if found else None

    @property
    def _row_bytes(self) -> int:
        return self.fingerprint.dim * STORED.itemsize

    def _read_header(self) -> Fingerprint:
        try:
            header = json.loads((self.folder / "store.json").read_bytes())
            refuse_newer(f"the feature store {self.folder}", header["version"], VERSION)
            return Fingerprint(**header["fingerprint"])
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError) as error:
            raise LostData(f"{self.folder} is not a feature store: it has no readable store.json") from error

    def _guarded(self, operation: Callable[[], T]) -> T:
        """One thread at a time. A failure is dealt with by the outermost operation, after its rollback."""
        with self._lock:
            if self._busy:
                return operation()
            self._busy = True
            try:
                return operation()
            except (sqlite3.Error, OSError) as error:
                return self._failed(operation, error)
            finally:
                self._busy = False

    def _failed(self, operation: Callable[[], T], error: Exception) -> T:
        remedy = "; delete the store, and import its features again" if is_damage(error) else ""
        raise ResourceError(f"the feature store {self.folder} cannot be used: {error}{remedy}") from error

    def _one(self, query: str, *values: str) -> tuple | None:
        return self._guarded(lambda: self._index.execute(query, values).fetchone())

    def _has_checksums(self) -> bool:
        return self._one("SELECT 1 FROM sqlite_master WHERE name = 'checksums'") is not None

    def _is_whole(self, key: str, data: bytes) -> bool:
        if self._has_checksums() and (recorded := self._one("SELECT crc FROM checksums WHERE key = ?", key)):
            return zlib.crc32(data) == recorded[0]
        # With no checksum, only zeroing shows. An encoder gives no row of zeros, but an import may be padded.
        filled = np.frombuffer(data, np.uint8).reshape(-1, self._row_bytes).any(axis=1)
        return bool(filled.any() if self.fingerprint.imported else filled.all())

    def _record(self, features: Features) -> np.ndarray:
        record = np.vstack([features.pooled, features.regions])
        if record.shape[1] != self.fingerprint.dim:
            raise CapmendError(
                f"features of size {record.shape[1]} in a store of size {self.fingerprint.dim}"
            )
        if not (np.abs(record) <= np.finfo(STORED).max).all():
            raise CapmendError("features hold NaN, infinite or huge values")
        return record.astype(STORED)

    def _append(self, records: dict[str, np.ndarray]) -> None:
        with self._index:
            self._index.execute("BEGIN IMMEDIATE")
            self._index.execute(CHECKSUMS)
            with self.vectors.open("ab") as file:
                if not self._swept:
                    self._index.execute(FORGET_LOST, {"row_bytes": self._row_bytes, "size": file.tell()})
                for key in [key for key in records if key not in self]:
                    data = records[key].tobytes()
                    place, crc = (key, file.tell(), len(records[key])), (key, zlib.crc32(data))
                    self._index.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", place)
                    self._index.execute("INSERT OR REPLACE INTO checksums VALUES (?, ?)", crc)
                    file.write(data)
                file.flush()
                os.fsync(file.fileno())
        self._swept = True


class FeatureCache(FeatureStore):
    """This user's store for an encoder. All that it holds can be computed again, so it mends itself."""

    def __init__(self, fingerprint: Fingerprint) -> None:
        self.fingerprint = fingerprint
        try:
            super().__init__(features_folder() / fingerprint.digest)
        except OSError as error:
            raise unwritable_cache(features_folder(), error, "CAPMEND_FEATURES") from error
        if not self._has_checksums():  # capmend 0.1 may have written over lost records
            with suppress(ResourceError):  # a read-only cache can still be read
                self._guarded(lambda: self._append({}))

    def _read_header(self) -> Fingerprint:
        with suppress(LostData):
            if (found := super()._read_header()).digest == self.fingerprint.digest:
                return found
        _write_header(self.folder, self.fingerprint)
        return self.fingerprint

    def _failed(self, operation: Callable[[], T], error: Exception) -> T:
        try:
            if is_damage(error):
                self._start_afresh()
                return operation()
        except (sqlite3.Error, OSError) as again:
            error = again
        raise unwritable_cache(self.folder, error, "CAPMEND_FEATURES") from error

    def _start_afresh(self) -> None:
        """Unless another process, which met the same damage, has just done so."""
        index = self.folder / "index.sqlite"
        self._index.close()
        with FileLock(self.folder / "rebuild.lock"):
            if not is_sound(index):
                index.unlink()
                self.vectors.unlink(missing_ok=True)
            self._index = connect(index)
            self._index.executescript(SCHEMA)


def _write_header(folder: Path, fingerprint: Fingerprint) -> None:
    header = {"version": VERSION, "fingerprint": fingerprint.model_dump()}
    write_text(folder / "store.json", json.dumps(header, indent=1) + "\n")
