"""Edits between two texts: finding them, applying them and chaining them."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import accumulate

from capmend.results import Edit

_PIECES = re.compile(r"\s*(?:\w+(?:[-'’]\w+)*|\S)|\s+")  # a word or a mark, with the space before it
_ATOMS = re.compile(r"\w+(?:[-'’]\w+)*|.", re.S)


def diff(original: str, new: str, confidence: float = 1.0) -> list[Edit]:
    """Whole-word edits, in order and apart from each other, that turn `original` into `new`."""
    before, after = _PIECES.findall(original), _PIECES.findall(new)
    offsets = [0, *accumulate(map(len, before))]
    edits = []
    for tag, i, j, k, m in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if tag != "equal":
            start, end, written = offsets[i], offsets[j], "".join(after[k:m])
            while start < end and written[:1].isspace() and written[0] == original[start]:
                start, written = start + 1, written[1:]
            edits.append(Edit(span=(start, end), old=original[start:end], new=written, confidence=confidence))
    return edits


def one_edit(original: str, new: str, confidence: float, *, within: tuple[int, int]) -> Edit:
    """The least whole-word edit that gives `new`, which differs from `original` only `within` this span."""
    start, end = within
    before, after = (
        _ATOMS.findall(text[start : len(text) - len(original) + end]) for text in (original, new)
    )
    while before and after and before[0] == after[0]:
        start += len(before.pop(0))
        after.pop(0)
    while before and after and before[-1] == after[-1]:
        end -= len(before.pop())
        after.pop()
    return Edit(span=(start, end), old=original[start:end], new="".join(after), confidence=confidence)


def apply(original: str, edits: Iterable[Edit]) -> str:
    """`original` with `edits`, which must not overlap, made in it."""
    pieces = []
    position = 0
    for edit in sorted(edits, key=lambda edit: edit.span):
        start, end = edit.span
        if start < position or original[start:end] != edit.old:
            raise ValueError(f"the edit of {edit.old!r} at {edit.span} does not fit the text")
        pieces += [original[position:start], edit.new]
        position = end
    return "".join([*pieces, original[position:]])


def chain(original: str, edits: Sequence[Edit], later: Edit) -> list[Edit]:
    """Add an edit of `apply(original, edits)` to `edits`, which are in order. Those that it touches merge."""
    current = apply(original, edits)
    start, end = later.span
    confidence = later.confidence
    before, after = [], []
    growth = growth_before = growth_within = 0
    for edit in edits:
        first = edit.span[0] + growth
        last = first + len(edit.new)
        change = len(edit.new) - len(edit.old)
        growth += change
        if last < later.span[0]:
            before.append(edit)
            growth_before += change
        elif first > later.span[1]:
            after.append(edit)
        else:
            start, end = min(start, first), max(end, last)
            growth_within += change
            confidence = min(confidence, edit.confidence)
    new = current[start : later.span[0]] + later.new + current[later.span[1] : end]
    start, end = start - growth_before, end - growth_before - growth_within
    merged = Edit(span=(start, end), old=original[start:end], new=new, confidence=confidence)
    return [*before, merged, *after] if merged.old != new else [*before, *after]
