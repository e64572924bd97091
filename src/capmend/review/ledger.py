"""The SQLite file that keeps a review's decisions, and the model's checks."""

import hashlib
import json
import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_data_path

from capmend.errors import CapmendError, refuse_newer
from capmend.review.assessment import Assessment
from capmend.review.calibration import Label
from capmend.review.entries import Decision, Entry, Verdict
from capmend.support.files import atomic_write

VERSION = 2
IN_FOLDER = "captions.review"
_APPLICATION_ID = int.from_bytes(b"cmRV")
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {VERSION};
CREATE TABLE decisions (
    serial INTEGER PRIMARY KEY,  -- an entry's last decision stands
    action INTEGER NOT NULL,     -- decisions made by one action are undone together
    entry TEXT NOT NULL,
    file_name TEXT NOT NULL,
    original TEXT NOT NULL,
    verdict TEXT,                -- accepted, rejected or retyped; NULL reopens the entry
    caption TEXT,
    time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    labels TEXT                  -- JSON: [doubt, whether it was false] for each phrase that was judged
);
CREATE TABLE checks (entry TEXT PRIMARY KEY, stamp TEXT NOT NULL, result TEXT NOT NULL) WITHOUT ROWID;
COMMIT;
"""
_FROM_VERSION_1 = "BEGIN; ALTER TABLE decisions ADD COLUMN labels TEXT; PRAGMA user_version = 2; COMMIT;"


class StoredDecision(NamedTuple):
    serial: int
    action: int
    entry: str
    file_name: str
    original: str
    decision: Decision | None


def ledger_path(captions: Path) -> Path:
    """Beside a caption file or inside a caption folder; if that is read-only, in the user's data folder."""
    captions = captions.parent.resolve() / captions.name if captions.is_file() else captions.resolve()
    beside = captions / IN_FOLDER if captions.is_dir() else Path(f"{captions}.review")
    digest = hashlib.blake2b(os.fsencode(beside), digest_size=6).hexdigest()
    away = user_data_path("capmend") / "reviews" / f"{beside.parent.name}-{digest}" / beside.name
    if away.exists():
        return away
    if all(os.access(path, os.W_OK) for path in (beside.parent, beside) if path.exists()):
        return beside
    away.parent.mkdir(parents=True, exist_ok=True)
    if beside.exists():
        with atomic_write(away) as temporary:
            shutil.copyfile(beside, temporary)
    return away


class Ledger:
    """Every write is on disk when it returns. For one process, and one thread at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._errors():
            self._db = sqlite3.connect(path, timeout=0.2, check_same_thread=False)
            try:
                self._prepare()
            except BaseException:
                self._db.close()
                raise

    def _prepare(self) -> None:
        self._db.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;"
            "BEGIN EXCLUSIVE; COMMIT;"
        )
        application, version, tables = self._db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not tables:
            self._db.executescript(_SCHEMA)
        elif application != _APPLICATION_ID:
            raise CapmendError(f"{self.path} is not a file of review decisions: move it away")
        elif version == 1:
            self._db.executescript(_FROM_VERSION_1)
        else:
            refuse_newer(self.path, version, VERSION)

    def close(self) -> None:
        self._db.close()

    def records(self) -> list[StoredDecision]:
        """Every decision, oldest first."""
        query = (
            "SELECT serial, action, entry, file_name, original, verdict, caption, labels "
            "FROM decisions ORDER BY serial"
        )
        with self._errors():
            return [
                StoredDecision(serial, action, entry, name, original, _decision(*decision))
                for serial, action, entry, name, original, *decision in self._db.execute(query)
            ]

    def append(self, changes: list[tuple[Entry, Decision | None]]) -> range:
        """Record one action, and return its decisions' serial numbers."""
        with self._errors(), self._db:
            [first] = self._db.execute("SELECT coalesce(max(serial), 0) + 1 FROM decisions").fetchone()
            self._db.executemany(
                "INSERT INTO decisions "
                "(serial, action, entry, file_name, original, verdict, caption, labels) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    (serial, first, e.id, e.file_name, e.original, *_cells(new))
                    for serial, (e, new) in enumerate(changes, first)
                ),
            )
        return range(first, first + len(changes))

    def remove(self, serials: Iterable[int]) -> None:
        with self._errors(), self._db:
            self._db.executemany("DELETE FROM decisions WHERE serial = ?", zip(serials))

    def checks(self) -> list[tuple[str, str, Assessment]]:
        """Each checked entry's id, stamp and check."""
        with self._errors():
            rows = self._db.execute("SELECT entry, stamp, result FROM checks")
            return [(id, stamp, Assessment.model_validate_json(result)) for id, stamp, result in rows]

    def save_checks(self, checks: Iterable[tuple[Entry, str, Assessment]]) -> None:
        rows = (
            (entry.id, stamp, check.model_dump_json(exclude_defaults=True)) for entry, stamp, check in checks
        )
        with self._errors(), self._db:
            self._db.executemany("REPLACE INTO checks VALUES (?, ?, ?)", rows)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if "locked" in str(error):
                raise CapmendError(f"{self.path} is in use: is another review of it running?") from None
            raise OSError(f"{self.path}: {error}") from error


def _cells(decision: Decision | None) -> tuple[str | None, ...]:
    if decision is None:
        return None, None, None
    return decision.verdict, decision.caption, json.dumps(decision.labels) if decision.labels else None


def _decision(verdict: Verdict | None, caption: str, labels: str | None) -> Decision | None:
    if verdict is None:
        return None
    return Decision(verdict, caption, tuple(Label(*pair) for pair in json.loads(labels)) if labels else ())
