"""One caption file under review: its entries, their order, and the decisions on them."""

import math
import threading
from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field

from capmend.errors import CapmendError
from capmend.formats import Dataset
from capmend.formats.reading import no_garbage_collection
from capmend.review.entries import Check, Decision, Entry, Status, read_entries
from capmend.review.ledger import Ledger, ledger_path

Order = Literal["worst", "confidence", "file"]
Kind = Literal["all", "edited", "flagged", "unchanged", "empty", "problem"]

_ORDERS = {
    "worst": lambda entry: math.inf if (fit := entry.fit) is None else fit,
    "confidence": lambda entry: -(entry.confidence or 0),
    "file": lambda entry: entry.number,
}
_KINDS = {
    "edited": lambda entry: entry.proposed != entry.original,
    "flagged": lambda entry: entry.check and entry.check.flagged,
    "unchanged": lambda entry: entry.proposed == entry.original,
    "empty": lambda entry: not entry.original.strip(),
    "problem": lambda entry: entry.problem,
}


class Filter(BaseModel):
    status: Literal["all", Status] = "all"
    kind: Kind = "all"
    search: Annotated[str, Field(max_length=500, description="Words that must all occur, in any case.")] = ""
    confidence: Annotated[
        float | None, Field(ge=0, le=1, description="Only rows whose edits are all at least this sure.")
    ] = None


class _Step(NamedTuple):
    serial: int
    entry: Entry
    before: Decision | None


@dataclass(frozen=True)
class Page:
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
        self.counts: Counter[Status] = Counter(entry.status for entry in self.entries)
        self.detached = 0  # decisions on captions that the file no longer has; they stay on disk
        self.ledger = Ledger(ledger_path(self.source))
        self._lock = threading.RLock()
        self._history: list[list[_Step]] = []
        self._sorted: dict[Order, list[Entry]] = {}
        with no_garbage_collection():
            self._restore()

    def close(self) -> None:
        with self._lock:
            self.ledger.close()

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    def page(self, filter: Filter, order: Order, after: Entry | None, limit: int) -> Page:
        """The matches that follow `after`, which need not match any more."""
        with self._lock:
            if order not in self._sorted:
                self._sorted[order] = sorted(self.entries, key=_ORDERS[order])
            entries = self._sorted[order]
            start = entries.index(after) + 1 if after else 0
            before, rest = _matching(entries[:start], filter), _matching(entries[start:], filter)
        return Page(rest[:limit], len(before) + len(rest), len(rest) > limit)

    def decide(self, entry: Entry, status: Status, caption: str | None = None) -> None:
        """`caption` is the text typed, or the proposal as it was seen when it was accepted."""
        if status == "rejected":
            caption = entry.original
        elif caption is None and status == "accepted":
            caption = entry.proposed
        caption = caption or ""
        if status in ("accepted", "retyped") and not caption.strip():
            raise CapmendError("an empty caption can't be accepted: type one, or reject the row")
        self._act([(entry, None if status == "open" else Decision(status, caption))])

    def accept_above(self, confidence: float) -> list[Entry]:
        """Accept, as one action, every open entry whose edits are all at least this sure."""
        with self._lock:
            entries = _matching(self.entries, Filter(status="open", confidence=confidence))
            self._act([(entry, Decision("accepted", entry.proposed)) for entry in entries])
        return entries

    def undo(self) -> list[Entry]:
        """Take back the last action, even one from an earlier run."""
        with self._lock:
            if not self._history:
                raise CapmendError("there is nothing to undo")
            self.ledger.remove(step.serial for step in self._history[-1])
            steps = self._history.pop()
            for step in reversed(steps):
                self._set(step.entry, step.before)
        return [step.entry for step in steps]

    def record_checks(self, checks: list[tuple[Entry, str, Check]]) -> None:
        with self._lock:
            self.ledger.save_checks(one for one in checks if not one[2].problem)  # those are tried again
            for entry, stamp, check in checks:
                entry.stamp, entry.check = stamp, check
            self._sorted.clear()

    def _act(self, changes: list[tuple[Entry, Decision | None]]) -> None:
        with self._lock:
            if changes:
                serials = self.ledger.append(changes)
                self._history.append(
                    [_Step(s, e, self._set(e, new)) for s, (e, new) in zip(serials, changes, strict=True)]
                )

    def _set(self, entry: Entry, decision: Decision | None) -> Decision | None:
        """Returns the decision that this one replaces."""
        before = entry.decision
        self.counts[entry.status] -= 1
        entry.decision = decision
        self.counts[entry.status] += 1
        return before

    def _restore(self) -> None:
        for id, stamp, check in self.ledger.checks():
            if (entry := self.by_id.get(id)) and entry.check is None:
                entry.stamp, entry.check = stamp, check

        # A decision follows its entry. If that is gone, it follows its words: the file may now hold them.
        records = self.ledger.records()
        gone = {record.entry: record for record in records if record.entry not in self.by_id}
        heirs = {(entry.file_name, entry.original): entry for entry in self.entries} if gone else {}
        moved = {}
        for id, last in gone.items():
            if last.decision and (heir := heirs.get((last.file_name, last.decision.caption))):
                moved[id] = heir
            elif last.decision:
                self.detached += 1

        for _, action in groupby(records, lambda record: record.action):
            steps = [
                _Step(record.serial, entry, self._set(entry, record.decision))
                for record in action
                if (entry := self.by_id.get(record.entry) or moved.get(record.entry))
            ]
            if steps:
                self._history.append(steps)


def _matching(entries: list[Entry], filter: Filter) -> list[Entry]:
    if (status := filter.status) != "all":
        entries = [entry for entry in entries if entry.status == status]
    if filter.kind != "all":
        entries = [entry for entry in entries if _KINDS[filter.kind](entry)]
    if (least := filter.confidence) is not None:
        entries = [e for e in entries if (sure := e.confidence) is not None and sure >= least]
    for word in filter.search.casefold().split():
        entries = [e for e in entries if word in f"{e.file_name}\n{e.original}\n{e.caption}".casefold()]
    return entries
