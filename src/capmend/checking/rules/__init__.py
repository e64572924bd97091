"""Rules that find broken captions from their text alone, with no image and no model."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence

from capmend.checking.rules import chatter, cut_off, garble, placeholder, refusal, repeat
from capmend.checking.rules.fault import SURE, Fault
from capmend.results import Claim, Fix
from capmend.text.spans import Span

#: Each rule reads the text that the sure fixes of those before it leave.
RULES = (
    ("chatter", chatter.thoughts),
    ("chatter", chatter.turns),
    ("garble", garble.tokens),
    ("garble", garble.runs),
    ("refusal", refusal.refusal),
    ("chatter", chatter.opening),
    ("chatter", chatter.closing),
    ("chatter", chatter.fence),
    ("placeholder", placeholder.placeholder),
    ("repeat", repeat.tags),
    ("repeat", repeat.sentences),
    ("repeat", repeat.loops),
    ("repeat", repeat.phrases),
    ("cut-off", cut_off.cut_off),
)
#: The kinds of finding that say a caption is broken, not false. A run finds `duplicate` across its rows.
KINDS = frozenset(("duplicate", *(kind for kind, _ in RULES)))

_QUOTATION = re.compile(r"""(?<!\w)(?:"[^"]+"|“[^“”]+”|'[^'\n]+'(?!\w)|‘[^‘’]+’)|(?<!`)`[^`\n]+`(?!`)""")


def find_faults(caption: str) -> list[Claim]:
    """The doubted claims of a broken caption, in order. Their fixes do not overlap.

    If any has no fix, the caption cannot be saved by cutting, and none has one.
    """
    text = caption.strip()
    first = caption.find(text)
    places: Sequence[int] = range(first, first + len(text))  # of each character of `text` in the caption
    found: list[tuple[str, Fault]] = []
    for kind, rule in RULES:
        if not text or not (faults := [*rule(text)]) or not (faults := [*_unquoted(text, faults)]):
            continue
        faults = [*_with_spaces(text, faults)]
        for fault in faults:
            start, end = fault.span
            found.append((kind, fault._replace(span=(places[start], places[end - 1] + 1))))
        text, places = _apply(text, places, [fault for fault in faults if fault.doubt == SURE])
        if any(fault.new is None for fault in faults) or not any(map(str.isalnum, text)):
            found = [(kind, fault._replace(new=None)) for kind, fault in found]
            break
    return [*_claims(caption, found)] if found else []


def _unquoted(text: str, faults: list[Fault]) -> Iterator[Fault]:
    """A caption may quote anything that its image shows: 'A sign reads "go go go go go".'"""
    quotations: list[Span] = [m.span() for m in _QUOTATION.finditer(text) if m.span() != (0, len(text))]
    for fault in faults:
        before = bisect(quotations, (fault.span[0], 0))
        if not before or quotations[before - 1][1] <= fault.span[1]:
            yield fault


def _with_spaces(text: str, faults: list[Fault]) -> Iterator[Fault]:
    """Widen each cut so that it leaves no double space, and no space at either end."""
    done = 0
    for fault in faults:
        start, end = max(fault.span[0], done), fault.span[1]
        if fault.new == "" and start == 0:
            end = len(text) - len(text[end:].lstrip())
        elif fault.new == "" and not text[end : end + 1].isalnum():
            start = done + len(text[done:start].rstrip())
        if start < end:
            yield fault._replace(span=(start, done := end))


def _apply(text: str, places: Sequence[int], faults: list[Fault]) -> tuple[str, list[int]]:
    pieces: list[str] = []
    kept: list[int] = []
    done = 0
    for (start, end), _, new, _ in faults:
        pieces += text[done:start], new or ""
        kept += [*places[done:start], *[places[end - 1]] * len(new or "")]
        done = end
    return "".join(pieces) + text[done:], [*kept, *places[done:]]


def _claims(caption: str, found: list[tuple[str, Fault]]) -> Iterator[Claim]:
    """Where faults overlap, a sure one wins over a likely one, and then the wider one wins."""
    cut = {place for _, fault in found if fault.doubt == SURE for place in range(*fault.span)}
    found = [
        (kind, fault) for kind, fault in found if fault.doubt == SURE or cut.isdisjoint(range(*fault.span))
    ]
    done = 0
    for kind, ((start, end), reason, new, doubt) in sorted(
        found, key=lambda each: (each[1].span[0], -each[1].span[1])
    ):
        if end > done:
            start, done = max(start, done), end
            marked = caption[start:end].strip() or caption[start:end]
            first = caption.index(marked, start)
            yield Claim(
                span=(first, first + len(marked)),
                text=marked,
                kind=kind,
                doubt=doubt,
                doubted=True,
                reasons=(reason,),
                fix=None if new is None else Fix(span=(start, end), new=new),
            )
