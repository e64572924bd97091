"""One collection under review: its entries, and the decisions on them."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from capmend.errors import CapmendError
from capmend.formats import Dataset
from capmend.formats.reading import no_garbage_collection
from capmend.review.assessment import Assessment
from capmend.review.calibration import Label, fit_threshold, is_doubted
from capmend.review.choices import Choice, compose, labels, settle
from capmend.review.entries import Decision, Entry, Status, read_entries, words
from capmend.review.ledger import Ledger, StoredDecision, ledger_path
from capmend.review.listing import ORDERS, Order, RowFilter
from capmend.text.diff import apply


class Outdated(CapmendError):
    """What the caller saw is no longer so."""


class Step(NamedTuple):
    """One entry's part in an action."""

    serial: int
    entry: Entry
    before: Decision | None
    after: Decision | None


class Session:
    """Safe to use from many threads. A change reaches the disk before it shows in any entry."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.source = dataset.caption_file or dataset.path
        self.counts: Counter[Status] = Counter({"open": len(dataset.rows)})
        self.labels: Counter[Label] = Counter()
        self.threshold: float | None = None
        self.detached = 0  # decisions on captions that the file no longer has; they stay on disk
        self.revision = 0  # grows with every change, and across restarts
        self.decided_at = 0  # the revision of the last change to a decision
        self.ledger = Ledger(ledger_path(self.source))
        self.lock = threading.RLock()
        self.history: list[list[Step]] = []
        self.undone: list[list[Step]] = []
        self._sorted: dict[Order, list[Entry]] = {}
        with no_garbage_collection():
            self._restore()

    def close(self) -> None:
        with self.lock:
            self.ledger.close()

    def page(self, filter: RowFilter, order: Order, after: Entry | None) -> tuple[list[Entry], int]:
        """The matches that follow `after`, which need not match any more, and the count of all matches."""
        with self.lock:
            if order not in self._sorted:
                self._sorted[order] = sorted(self.entries, key=ORDERS[order])
            entries = self._sorted[order]
            start = entries.index(after) + 1 if after else 0
            before, rest = filter.matches(entries[:start]), filter.matches(entries[start:])
        return rest, len(before) + len(rest)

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
                return self.act([(entry, None)])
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
            default = settle(entry.findings, ())
            made = tuple(choice for choice in choices if choice not in default)
            return self.act([(entry, Decision(status, caption, tuple(judged), made))])

    def act(self, changes: Sequence[tuple[Entry, Decision | None]]) -> list[Step]:
        """Make these decisions as one action."""
        with self.lock:
            if not changes:
                return []
            serials = self.ledger.append(changes)
            steps = [Step(s, e, e.last, new) for s, (e, new) in zip(serials, changes, strict=True)]
            self.history.append(steps)
            self.undone = []
            return self._apply(steps)

    def undo(self) -> list[Step]:
        """Take back the last action, even one from an earlier run."""
        with self.lock:
            if not self.history:
                raise CapmendError("there is nothing to undo")
            self.ledger.mark((step.serial for step in self.history[-1]), undone=True)
            self.undone.append(self.history.pop())
            back = [step._replace(before=step.after, after=step.before) for step in self.undone[-1]]
            return self._apply(back[::-1])

    def redo(self) -> list[Step]:
        with self.lock:
            if not self.undone:
                raise CapmendError("there is nothing to redo")
            self.ledger.mark((step.serial for step in self.undone[-1]), undone=False)
            self.history.append([step._replace(before=step.entry.last) for step in self.undone.pop()])
            return self._apply(self.history[-1])

    def record_flaw(self, entry: Entry, flaw: str | None) -> None:
        with self.lock:
            if flaw != entry.flaw:
                self._advance()
                entry.flaw, entry.revision = flaw, self.revision

    def record_checks(self, checks: list[tuple[Entry, str, Assessment]]) -> None:
        with self.lock:
            self.ledger.save_checks(check for check in checks if not check[2].problem)  # those are retried
            self._advance()
            for entry, stamp, assessment in checks:
                entry.reassess(assessment, self.threshold)
                entry.stamp, entry.revision = stamp, self.revision
            self._sorted.clear()

    def _apply(self, steps: list[Step]) -> list[Step]:
        self._advance()
        self.decided_at = self.revision
        for step in steps:
            self._set(step.entry, step.after)
        self._recalibrate()
        return steps

    def _set(self, entry: Entry, decision: Decision | None) -> None:
        self.counts[entry.status] -= 1
        if entry.decision and entry.decision.labels:
            self.labels -= Counter(entry.decision.labels)
        entry.last, entry.revision = decision, self.revision
        entry.decision = decision if decision and decision.verdict != "open" else None
        self.counts[entry.status] += 1
        if decision and decision.labels:
            self.labels.update(decision.labels)

    def _recalibrate(self) -> None:
        old, new = self.threshold, fit_threshold(self.labels)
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
        now = time.time_ns() // 1000  # JavaScript holds microseconds exactly
        self.revision = max(self.revision + 1, now)

    def _restore(self) -> None:
        records = self.ledger.records()
        self._read(records)
        self._advance()
        self.decided_at = self.revision
        for entry in self.entries:
            entry.revision = self.revision
        for id, stamp, assessment in self.ledger.checks():
            if (checked := self.by_id.get(id)) and checked.assessment is None:
                checked.stamp, checked.assessment = stamp, assessment

        for (_, undone), action in groupby(records, lambda record: (record.action, record.undone)):
            known = [(record, self.by_id[record.entry]) for record in action if record.entry in self.by_id]
            steps = [Step(record.serial, entry, entry.last, record.decision) for record, entry in known]
            if steps and undone:
                self.undone.insert(0, steps)
            elif steps:
                self.history.append(steps)
                for step in steps:
                    self._set(step.entry, step.after)
        self._recalibrate()

    def _read(self, records: list[StoredDecision]) -> None:
        """A decision whose caption is gone follows its words, if a row of that image now holds those."""
        self.entries = read_entries(self.dataset.rows, self.ledger.originals())
        last = {record.entry: record for record in records if not record.undone}
        gone = defaultdict(list)
        for id in sorted(last.keys() - {entry.id for entry in self.entries}, key=lambda id: last[id].serial):
            if decision := last[id].decision:
                gone[last[id].file_name, words(decision.caption)].append(last[id].original)
        originals = {
            (entry.file_name, entry.nth, words(entry.original)): waiting.pop(0)
            for entry in (self.entries if gone else ())
            if entry.id not in last and (waiting := gone.get((entry.file_name, words(entry.original))))
        }
        if originals:
            self.ledger.save_originals(originals)
            self.entries = read_entries(self.dataset.rows, self.ledger.originals())
        self.by_id = {entry.id: entry for entry in self.entries}
        built_on = {(record.file_name, words(record.original)) for record in last.values()}
        self.detached = sum(len(waiting) for key, waiting in gone.items() if key not in built_on)


def with_fixes(entry: Entry, kind: str) -> Decision | None:
    """The entry with its fixes of one kind taken. It stays open if anything else is doubted or unchecked."""
    wanted = [one for one in entry.findings if one.claims and one.claims[0].kind == kind]
    asked = [*entry.taken, *(Choice(span=one.span, action="take") for one in wanted)]
    choices = settle(entry.findings, asked, take=False)
    edits, refused = compose(entry.original, entry.findings, choices)
    taken = tuple(one for i, one in enumerate(choices) if one.action == "take" and i not in refused)
    if entry.flagged or len(taken) <= len(entry.taken):
        return None
    is_done = len(taken) == len(choices) and entry.assessment and not (entry.note or entry.problem)
    return Decision("accepted" if is_done else "open", apply(entry.original, edits), choices=taken)
