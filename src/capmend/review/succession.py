"""Decisions whose caption is gone from the file. One follows its words, if the file now holds those."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from capmend.review.entries import Entry
from capmend.review.ledger import StoredDecision


def heirs(records: Sequence[StoredDecision], entries: Mapping[str, Entry]) -> tuple[dict[str, Entry], int]:
    """The entry that each vanished id has become, and the number of decisions that have none."""
    last = {record.entry: record for record in records}
    gone = [record for id, record in last.items() if id not in entries]
    if not gone:
        return {}, 0
    present = defaultdict(list)
    for entry in sorted(entries.values(), key=lambda entry: entry.id in last):  # the undecided first
        present[_words(entry.file_name, entry.original)].append(entry)

    found: dict[str, Entry] = {}
    formerly: dict[tuple[str, ...], Entry] = {}  # a caption may have been saved to the file more than once
    detached = 0
    for record in sorted(gone, key=lambda record: -record.serial):
        if record.decision is None:
            continue
        words = _words(record.file_name, record.decision.caption)
        if candidates := present.get(words):
            found[record.entry] = candidates.pop(0) if len(candidates) > 1 else candidates[0]
        elif words in formerly:
            found[record.entry] = formerly[words]
        else:
            detached += 1
            continue
        formerly[_words(record.file_name, record.original)] = found[record.entry]
    return found, detached


def _words(file_name: str, caption: str) -> tuple[str, ...]:
    """Some formats trim a caption, or put it on one line."""
    return file_name, *caption.split()
