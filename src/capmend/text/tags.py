r"""Captions that are lists of tags, plain or in booru style: `1girl, blue_sky, (red hair:1.2), a_\(b\)`."""

import re

from capmend.results import Fix
from capmend.text.concreteness import concreteness
from capmend.text.english import base_forms, is_known, word_set
from capmend.text.spans import Span

LONGEST_TAG = 4  # words
VISIBLE = 3.0  # the middle of the scale of concreteness

_PIECE = re.compile(r"(?<![^,\s])(?!BREAK\b)[^,\s](?:(?! BREAK\b)[^,\n])*")
_BOORU = re.compile(r"[a-z]_[a-z\d\\(]|:\d\.\d+\)|\b\d(?:girl|boy)|\bBREAK\b")
_WEIGHT = re.compile(r"(?::-?[\d.]{1,6})?(?<!\\)[)\]}]{1,9}$")
_PROSE = word_set("a an the is are was were has have and")
# Tags about a picture's quality, source, rating or maker, and those that say what it lacks.
_UNSEEN = re.compile(
    r"(?:score|source|rating|year|by|art by|artist|no|bad)\b.*|.*\b(?:quality|res|resolution|request|style)"
    r"|masterpiece|solo(?: focus)?|safe|general|sensitive|explicit|commentary|translated|.*\bdetail(?:s|ed)"
    r"|(?:official|concept|digital) art|(?:raw )?photo(?:graph)?|sharp focus|depth of field"
    r"|.* (?:shot|lighting)"
)
_COUNTED = re.compile(r"^([1-5])(?=girl|boy)")
_NUMBERS = {"1": "one ", "2": "two ", "3": "three ", "4": "four ", "5": "five "}


def all_tags(caption: str) -> list[Span] | None:
    """Where each tag lies, with its own brackets and weight. None if the caption is not a list of tags."""
    commas = caption.count(",")
    if caption.count(" ") > (LONGEST_TAG + 1) * (commas + 1) and (commas or "_" not in caption):
        return None
    booru = _BOORU.search(caption)
    if commas:
        pieces = [*_PIECE.finditer(caption)]
    else:  # as booru sites give them: "1girl blue_sky long_hair"
        pieces = [*re.finditer(r"(?<!\S)(?!BREAK\b)\S+", caption)]
        if not booru or 3 * sum("_" in piece[0] for piece in pieces) < len(pieces):
            return None
    words = [piece[0].lower().split() for piece in pieces]
    prose = sum(len(tag) > LONGEST_TAG or not _PROSE.isdisjoint(tag) for tag in words)
    if len(pieces) < (1 if booru else 3) or 4 * prose >= len(pieces) or re.search(r"[a-z][.!?] +\w", caption):
        return None
    return [span for piece in pieces if (span := _own_span(piece))[0] < span[1]]


def _own_span(piece: re.Match[str]) -> Span:
    """Brackets around several tags, as in "(red hair, hat:1.2)", belong to none of them."""
    tag = piece[0].rstrip().removesuffix(".")
    opened = sum(map(tag.count, "([{")) - sum(map(tag.count, ")]}"))
    if opened > 0:
        return piece.start() + len(tag) - len(tag.lstrip("([{")), piece.start() + len(tag)
    return piece.start(), piece.start() + len(_WEIGHT.sub("", tag) if opened else tag)


def visible_tags(caption: str) -> list[tuple[Span, str]] | None:
    """The tags that name something visible, each with its plain words: "(red_hair:1.2)" is "red hair".

    Names, trigger words and tags such as "score_9" are left out. None if the caption is not a list of tags.
    """
    if (spans := all_tags(caption)) is None:
        return None
    plain = ((span, _plain(caption[slice(*span)])) for span in spans)
    return [(span, words) for span, words in plain if _is_visible(words)]


def _plain(tag: str) -> str:
    words = (_WEIGHT.sub("", tag).lstrip("([{") if tag[0] in "([{" else tag).replace("_", " ").lower()
    return _COUNTED.sub(lambda count: _NUMBERS[count[1]], " ".join(words.split()))


def _is_visible(tag: str) -> bool:
    words = tag.replace("-", " ").split()
    if _UNSEEN.fullmatch(tag) or not all(word.isdigit() or is_known(word) for word in words):
        return False
    return any((concreteness(*base_forms(word)) or 0) >= VISIBLE for word in words)


def cut_tag(caption: str, position: int) -> Fix | None:
    """The fix that removes the tag around `position` with one separator. None for a tag that stands alone.

    The separator is the one before the tag, unless the tag opens the list, a bracket or a line.
    """
    spans = all_tags(caption) or map(_own_span, _PIECE.finditer(caption))
    start, end = span = next((span for span in spans if position < span[1]), (0, len(caption)))
    before = start
    while before and caption[before - 1] in ", ":
        before -= 1
    if before and caption[before - 1] not in "([{\n" and not caption.endswith("BREAK", 0, before):
        return Fix(span=(before, end), new="")
    after = re.compile(r",\s*|\s+").match(caption, end)
    if after and after.end() < len(caption):
        return Fix(span=(start, after.end()), new="")
    return Fix(span=span, new="") if before else None
