"""One collection under review: its entries, and the decisions on them."""

import threading
import time
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import NamedTuple

from capmend.errors import CapmendError
from capmend.formats import Dataset
from capmend.formats.reading import no_garbage_collection
from capmend.review.assessment import Assessment
from capmend.review.calibration import ThresholdFit, is_doubted
from capmend.review.choices import Choice, labels
from capmend.review.entries import Decision, Entry, Status, read_entries
from capmend.review.ledger import Ledger, ledger_path
from capmend.review.listing import ORDERS, Order, RowFilter
from capmend.review.succession import heirs


class Outdated(CapmendError):
    """What the caller saw is no longer so."""


class Step(NamedTuple):
    """One entry's part in an action."""

    serial: int
    entry: Entry
    before: Decision | None
    after: Decision | None

    def reversed(self) -> "Step":
        return self._replace(before=self.after, after=self.before)


class EntryPage(NamedTuple):
    entries: list[Entry]
    total: int
    more: bool


class Session:
    """Safe to use from many threads. A change reaches the disk before it shows in any entry."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.source = dataset.caption_file or dataset.path
        with no_garbage_collection():
            self.entries = read_entries(dataset.rows)
        self.by_id = {entry.id: entry for entry in self.entries}
        self.counts: Counter[Status] = Counter({"open": len(self.entries)})
        self.calibration = ThresholdFit()
        self.threshold: float | None = None
        self.detached = 0  # decisions on captions that the file no longer has; they stay on disk
        self.revision = 0  # grows with every change, and across restarts
        self.decided_at = 0  # the revision of the last change to a decision
        self.ledger = Ledger(ledger_path(self.source))
        self.lock = threading.RLock()
        self._history: list[list[Step]] = []
        self._undone: list[list[Step]] = []
        self._sorted: dict[Order, list[Entry]] = {}
        with no_garbage_collection():
            self._restore()

    def close(self) -> None:
        with self.lock:
            self.ledger.close()

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def page(self, filter: RowFilter, order: Order, after: Entry | None, limit: int) -> EntryPage:
        """The matches that follow `after`, which need not match any more."""
        with self.lock:
            if order not in self._sorted:
                self._sorted[order] = sorted(self.entries, key=ORDERS[order])
            entries = self._sorted[order]
            start = entries.index(after) + 1 if after else 0
            before, rest = filter.matches(entries[:start]), filter.matches(entries[start:])
        return EntryPage(rest[:limit], len(before) + len(rest), len(rest) > limit)

    def decide(
        self,
        entry: Entry,
        status: Status,
        caption: str | None = None,
        choices: Sequence[Choice] = (),
        replaces: str | None = None,
    ) -> list[Step]:
        """`caption` is the text typed, or as it was seen. `replaces` is the entry's state, as it was seen."""
        with self.lock:
            if replaces not in (None, entry.state):
                now = "reopened" if entry.status == "open" else entry.status
                raise Outdated(f"not saved, as this caption has been {now} elsewhere since you saw it")
            if status == "open":
                return self._act([(entry, None)])
            if status == "rejected":
                caption = entry.original
            elif caption is None and status == "accepted":
                caption = entry.proposed
            caption = caption or ""
            if status != "rejected" and not caption.strip():
                raise CapmendError("an empty caption can't be accepted: type one, or reject the row")
            kept = [choice.span for choice in choices if choice.action == "keep"]
            if status == "rejected":  # which refuses every edit, but says nothing of the other phrases
                kept += [finding.span for finding in entry.findings if finding.confidence is not None]
            judged = labels(entry.original, caption, entry.findings, kept)
            return self._act([(entry, Decision(status, caption, tuple(judged)))])

    def sure(self, filter: RowFilter, as_of: int, without: Collection[str]) -> list[Entry]:
        """The matches that are open, and have stayed as they were at the revision `as_of`."""
        with self.lock:
            entries = filter.model_copy(update={"status": "open"}).matches(self.entries)
        return [entry for entry in entries if entry.revision <= as_of and entry.id not in without]

    def accept(self, entries: list[Entry]) -> list[Step]:
        """As one action. Nobody has looked at their claims, so they do not move the threshold."""
        return self._act([(entry, Decision("accepted", entry.proposed)) for entry in entries])

    def undo(self) -> list[Step]:
        """Take back the last action, even one from an earlier run."""
        with self.lock:
            if not self._history:
                raise CapmendError("there is nothing to undo")
            self.ledger.remove(step.serial for step in self._history[-1])
            self._undone.append(self._history.pop())
            steps = [step.reversed() for step in reversed(self._undone[-1])]
            self._apply(steps)
        return steps

    def redo(self) -> list[Step]:
        with self.lock:
            if not self._undone:
                raise CapmendError("there is nothing to redo")
            *earlier, last = self._undone
            steps = self._act([(step.entry, step.after) for step in last])
            self._undone = earlier
        return steps

    def record_checks(self, checks: list[tuple[Entry, str, Assessment]]) -> None:
        with self.lock:
            self.ledger.save_checks(check for check in checks if not check[2].problem)  # those are retried
            self._advance()
            for entry, stamp, assessment in checks:
                entry.reassess(assessment, self.threshold)
                entry.stamp, entry.revision = stamp, self.revision
            self._sorted.clear()

    def _act(self, changes: list[tuple[Entry, Decision | None]]) -> list[Step]:
        with self.lock:
            if not changes:
                return []
            serials = self.ledger.append(changes)
            steps = [Step(s, e, e.decision, new) for s, (e, new) in zip(serials, changes, strict=True)]
            self._history.append(steps)
            self._undone = []
            self._apply(steps)
        return steps

    def _apply(self, steps: list[Step]) -> None:
        self._advance()
        self.decided_at = self.revision
        for step in steps:
            self._set(step.entry, step.after)
        self._recalibrate()

    def _set(self, entry: Entry, decision: Decision | None) -> None:
        self.counts[entry.status] -= 1
        if entry.decision and entry.decision.labels:
            self.calibration.labels -= Counter(entry.decision.labels)
        entry.decision, entry.revision = decision, self.revision
        self.counts[entry.status] += 1
        if decision and decision.labels:
            self.calibration.labels.update(decision.labels)

    def _recalibrate(self) -> None:
        old, new = self.threshold, self.calibration.threshold()
        if old == new:
            return
        self.threshold = new
        self._sorted.pop("confidence", None)
        for entry in self.entries:
            claims = entry.assessment.claims if entry.assessment else ()
            if any(is_doubted(claim, old) != is_doubted(claim, new) for claim in claims):
                entry.reassess(entry.assessment, new)
                entry.revision = entry.revision if entry.decision else self.revision

    def _advance(self) -> None:
        self.revision = max(
            self.revision + 1, time.time_ns() // 1000
        )  # JavaScript holds microseconds exactly

    def _restore(self) -> None:
        self._advance()
        self.decided_at = self.revision
        for entry in self.entries:
            entry.revision = self.revision
        for id, stamp, assessment in self.ledger.checks():
            if (checked := self.by_id.get(id)) and checked.assessment is None:
                checked.stamp, checked.assessment = stamp, assessment

        records = self.ledger.records()
        moved, self.detached = heirs(records, self.by_id)
        for _, action in groupby(records, lambda record: record.action):
            steps = []
            for record in action:
                if decided := self.by_id.get(record.entry) or moved.get(record.entry):
                    steps.append(Step(record.serial, decided, decided.decision, record.decision))
                    self._set(decided, record.decision)
            if steps:
                self._history.append(steps)
        self._recalibrate()
