"""Writing the decisions into the source itself, and taking that back."""

from dataclasses import replace

from capmend.errors import CapmendError
from capmend.formats import WriteReport, can_save, save_to_source, undo_write
from capmend.formats.undo import UndoReport
from capmend.review.session import Outdated, Session


class SourceSaver:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.possible = can_save(session.dataset)
        self._saves: list[WriteReport] = []
        self._ever_saved: set[str] = set()

    @property
    def can_undo(self) -> bool:
        return bool(self._saves)

    def save(self, as_of: int | None, *, dry_run: bool) -> WriteReport:
        """A row that is open again gets back the caption that it had. `as_of` is the preview's revision."""
        session = self.session
        if not self.possible:
            raise CapmendError("this source cannot be changed in place: export the captions instead")
        with session.lock:
            if as_of is not None and session.decided_at > as_of:
                raise Outdated("nothing was saved, as decisions have changed since the preview")
            entries = [entry for entry in session.entries if entry.decision or entry.id in self._ever_saved]
            rows = [
                replace(entry.row, caption=entry.decision.caption) if entry.decision else entry.row
                for entry in entries
            ]
            report = save_to_source(session.dataset, rows, dry_run=dry_run)
            if report.written and not dry_run:
                self._saves.append(report)
                self._ever_saved.update(entry.id for entry in entries)
        return report

    def undo(self) -> UndoReport:
        with self.session.lock:
            if not self._saves:
                raise CapmendError("nothing has been saved to the source since this review started")
            report = undo_write(self._saves[-1])
            self._saves.pop()
        return report
