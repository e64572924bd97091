"""The answers of runs that have not ended, on disk batch by batch, so that a repeated command goes on."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from capmend.errors import ResourceError, refuse_newer
from capmend.runs.tasks import Columns
from capmend.support.databases import connect, is_damage
from capmend.support.machine import unwritable_cache

VERSION = 1
SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS answers (
    run TEXT, place TEXT, key TEXT, caption TEXT, columns TEXT, PRIMARY KEY (run, place)
) WITHOUT ROWID;
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Answer(NamedTuple):
    key: str  # a digest of the image's content, the model, its memory and the options
    caption: str | None  # the caption that went in
    columns: Columns


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


class Journal:
    """One run's share of a file that all runs use. A place is a row of the run's input."""

    def __init__(self, path: Path, run: str) -> None:
        self.path = path
        self.run = run
        with self._guard():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._database = connect(path)
            (version,) = self._database.execute("PRAGMA user_version").fetchone()
            refuse_newer(f"the journal {path}", version, VERSION)
            if version == 0:
                self._database.executescript(SCHEMA)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, json.JSONDecodeError, OSError) as error:
            if is_damage(error) or isinstance(error, json.JSONDecodeError):
                raise ResourceError(f"the journal {self.path} is damaged ({error}); delete it") from error
            raise unwritable_cache(self.path, error, "CAPMEND_FEATURES") from error

    def get(self, place: str) -> Answer | None:
        query = "SELECT key, caption, columns FROM answers WHERE run = ? AND place = ?"
        with self._guard():
            found = self._database.execute(query, (self.run, place)).fetchone()
            return Answer(found[0], found[1], json.loads(found[2])) if found else None

    def put(self, answers: Iterable[tuple[str, Answer]]) -> None:
        """Record all of these, or none."""
        values = [(self.run, place, *answer[:2], json.dumps(answer.columns)) for place, answer in answers]
        if values:
            with self._guard(), self._database:
                self._database.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?, ?)", values)

    def forget(self) -> None:
        with self._guard(), self._database:
            self._database.execute("DELETE FROM answers WHERE run = ?", (self.run,))

    def close(self) -> None:
        self._database.close()
