"""SQLite files that several processes on one machine share."""

import sqlite3
from contextlib import closing
from pathlib import Path

LOCK_WAIT = 600  # seconds; long, since a writer may be syncing a batch to a slow disk


def connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=LOCK_WAIT, check_same_thread=False)


def is_damage(error: Exception) -> bool:
    """As against a full disk, a lock or a permission."""
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


def is_sound(path: Path) -> bool:
    try:
        with closing(connect(path)) as database:
            return database.execute("PRAGMA quick_check").fetchone() == ("ok",)
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            return False
        raise
