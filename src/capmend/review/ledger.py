"""The SQLite file that keeps a review's decisions, and the model's checks."""

import hashlib
import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_data_path
from pydantic import TypeAdapter

from capmend.errors import CapmendError, refuse_newer
from capmend.review.assessment import Assessment
from capmend.review.calibration import Label
from capmend.review.choices import Choice
from capmend.review.entries import Decision, Entry, Slot, Status
from capmend.support.files import atomic_write

IN_FOLDER = "captions.review"
_APPLICATION_ID = int.from_bytes(b"cmRV")
# Each script leads to the next version of the format. A new file goes through them all.
_SCRIPTS = (
    f"""
    PRAGMA application_id = {_APPLICATION_ID};
    CREATE TABLE decisions (
        serial INTEGER PRIMARY KEY,  -- an entry's last decision stands
        action INTEGER NOT NULL,     -- decisions made by one action are undone together
        entry TEXT NOT NULL,
        file_name TEXT NOT NULL,
        original TEXT NOT NULL,
        verdict TEXT,                -- as `Decision.verdict`; NULL reopens the entry
        caption TEXT,
        time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
    );
    CREATE TABLE checks (entry TEXT PRIMARY KEY, stamp TEXT NOT NULL, result TEXT NOT NULL) WITHOUT ROWID;
    """,
    "ALTER TABLE decisions ADD COLUMN labels TEXT;",
    """
    ALTER TABLE decisions ADD COLUMN choices TEXT;
    ALTER TABLE decisions ADD COLUMN undone INTEGER NOT NULL DEFAULT 0;  -- kept until the next action
    CREATE INDEX undone ON decisions (undone) WHERE undone;
    CREATE TABLE originals (file_name, nth, caption, original, PRIMARY KEY (file_name, nth, caption));
    """,
)
VERSION = len(_SCRIPTS)
_LABELS, _CHOICES = TypeAdapter(tuple[Label, ...]), TypeAdapter(tuple[Choice, ...])


class StoredDecision(NamedTuple):
    serial: int
    action: int
    undone: bool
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
        if tables and application != _APPLICATION_ID:
            raise CapmendError(f"{self.path} is not a file of review decisions: move it away")
        refuse_newer(self.path, version, VERSION)
        if scripts := "".join(_SCRIPTS[version:]):
            self._db.executescript(f"BEGIN; {scripts} PRAGMA user_version = {VERSION}; COMMIT;")

    def close(self) -> None:
        self._db.close()

    def records(self) -> list[StoredDecision]:
        """Every decision, oldest first."""
        columns = "serial, action, undone, entry, file_name, original, verdict, caption, labels, choices"
        with self._errors():
            rows = self._db.execute(f"SELECT {columns} FROM decisions ORDER BY serial")
            return [StoredDecision._make((*row[:6], _decision(*row[6:]))) for row in rows]

    def append(self, changes: Sequence[tuple[Entry, Decision | None]]) -> range:
        """Record one action, and return its decisions' serial numbers."""
        with self._errors(), self._db:
            self._db.execute("DELETE FROM decisions WHERE undone")
            [first] = self._db.execute("SELECT coalesce(max(serial), 0) + 1 FROM decisions").fetchone()
            self._db.executemany(
                "INSERT INTO decisions "
                "(serial, action, entry, file_name, original, verdict, caption, labels, choices) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    (serial, first, e.id, e.file_name, e.original, *_cells(new))
                    for serial, (e, new) in enumerate(changes, first)
                ),
            )
        return range(first, first + len(changes))

    def mark(self, serials: Iterable[int], *, undone: bool) -> None:
        with self._errors(), self._db:
            self._db.executemany(f"UPDATE decisions SET undone = {undone:d} WHERE serial = ?", zip(serials))

    def originals(self) -> dict[Slot, str]:
        """What each row held before a decision was written there."""
        with self._errors():
            return {row[:3]: row[3] for row in self._db.execute("SELECT * FROM originals")}

    def save_originals(self, originals: Mapping[Slot, str]) -> None:
        rows = ((*slot, original) for slot, original in originals.items())
        with self._errors(), self._db:
            self._db.executemany("REPLACE INTO originals VALUES (?, ?, ?, ?)", rows)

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


def _cells(made: Decision | None) -> tuple[str | None, ...]:
    if made is None:
        return None, None, None, None
    labels, choices = _LABELS.dump_json(made.labels), _CHOICES.dump_json(made.choices)
    return made.verdict, made.caption, labels.decode(), choices.decode()


def _decision(
    verdict: Status | None, caption: str, labels: str | None, choices: str | None
) -> Decision | None:
    lists = _LABELS.validate_json(labels or "[]"), _CHOICES.validate_json(choices or "[]")
    return verdict and Decision(verdict, caption, *lists)
