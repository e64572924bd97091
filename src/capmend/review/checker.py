"""Lets the editor go through a plain caption file in the background."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from capmend.errors import CapmendError
from capmend.review.entries import Check, Entry
from capmend.review.model_host import ModelHost, cause
from capmend.review.session import Session

if TYPE_CHECKING:
    from capmend.pipeline.core import Pipeline

_BATCH = 8  # a request for the model waits for one batch at most


class Checker:
    """Checks entries that have no check, and open ones whose image or model has changed since theirs."""

    def __init__(self, session: Session, keeper: ModelHost) -> None:
        self.session = session
        self.keeper = keeper
        self.running = False
        self.done = self.total = 0
        self.problem: str | None = None
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._control = threading.RLock()

    def start(self) -> None:
        """Begin, or begin again with a changed model."""
        with self._control:
            self.stop()
            if self.keeper.enabled:
                self._stopping.clear()
                self.running, self.done, self.total, self.problem = True, 0, 0, None
                self._thread = threading.Thread(target=self._run, name="checker", daemon=True)
                self._thread.start()

    def stop(self) -> None:
        with self._control:
            self._stopping.set()
            if self._thread:
                self._thread.join()

    def check(self, entries: list[Entry]) -> None:
        """Check now those of `entries` that are due."""

        def work(model: "Pipeline") -> None:
            if due := list(filter(self._is_due, entries)):
                model.edit([], [])  # raises if the fault is the model's, and no image's
                stamps = [self._stamp(entry) for entry in due]
                self.session.record_checks(list(zip(due, stamps, _ask(model, due), strict=True)))

        self.keeper.ask(work)

    def _run(self) -> None:
        try:
            due = [entry for entry in self.session.entries if self._is_due(entry)]
            due.sort(key=lambda entry: (entry.check is not None, entry.fit or 0))
            self.total = len(due)
            while self.done < self.total and not self._stopping.is_set():
                batch = due[self.done : self.done + _BATCH]
                self.check(batch)
                self.done += len(batch)
        except Exception as error:  # the review goes on without checks, and the page says why
            self.problem = str(error) or repr(error)
        finally:
            self.running = False

    def _is_due(self, entry: Entry) -> bool:
        if entry.row.image is None:
            return False
        if entry.check is None:
            return True
        return entry.stamp is not None and not entry.decision and entry.stamp != self._stamp(entry)

    def _stamp(self, entry: Entry) -> str:
        if isinstance(entry.row.image, Path):
            with suppress(OSError):
                file = entry.row.image.stat()
                return f"{self.keeper.stamp} {file.st_mtime_ns} {file.st_size}"
        return self.keeper.stamp


def _ask(model: "Pipeline", entries: list[Entry]) -> list[Check]:
    images = [entry.row.image for entry in entries if entry.row.image]
    try:
        return [Check.of(edited) for edited in model.edit(images, [entry.original for entry in entries])]
    except (CapmendError, OSError) as error:
        if len(entries) == 1:
            return [Check(proposed=entries[0].original, problem=cause(error))]
        return [check for entry in entries for check in _ask(model, [entry])]
