"""Where a caption's sentences and words lie in the text as it was typed."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass

from capmend.text.english import FUNCTION_WORDS, PREPOSITIONS
from capmend.text.token_rules import BRACKETS, JOINER, RESPELLED
from capmend.text.tokenizer import tokenize

Span = tuple[int, int]

_BREAK = re.compile(
    r"""[.!?…]+["'”’)\]]*(?=\s)|(?<=[a-z]{2})\.(?=[A-Z][a-z]* )|[。！？]+|(?=[\n\r\u2028\u2029])"""
)
_ABBREVIATION = re.compile(
    r"(?i:\b(?:mrs?|ms|dr|prof|st|mt|jr|sr|vs|no|approx|[a-z]\.[a-z])|^\s*\d+)$|\b[A-Z]$"
)
_QUOTED = re.compile(
    r"""["“«„][^"“”«»]*["”»“]|(?<!\w)['‘][^'‘’]+['’](?!\w)|<[^<>]*>|\[[^\[\]]*\]|\{[^{}]*\}"""
)
_PLAIN = re.compile(r"[A-Za-z]+(?:-[A-Za-z]+)*|['’][A-Za-z]{1,2}|[Nn]['’][Tt]")

# How the tokenizer's rewritten tokens may have been typed.
_TYPED = {
    **{token: re.escape(typed) for typed, token in (BRACKETS | RESPELLED).items()},
    "&": "&amp;", "<": "&lt;", ">": "&gt;", "'": "’|&apos;", JOINER: r"(?:\s|&nbsp;)+", "i\u0307": "İ",
}  # fmt: skip
_PIECE = re.compile("|".join(map(re.escape, _TYPED)) + "|.", re.S)


@dataclass(frozen=True)
class Word:
    token: str  # as `tokenize` gives it
    start: int
    end: int


def overlap(first: Span, second: Span) -> bool:
    """An insertion overlaps only what it falls inside."""
    return first[0] < second[1] and second[0] < first[1]


def covers(outer: Span, inner: Span) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def sentences(text: str) -> list[Span]:
    """The sentences and lines of `text`, each with its closing punctuation and without outer space."""
    quoted = {place for match in _QUOTED.finditer(text) for place in range(match.start() + 1, match.end())}
    ends = [
        match.end()
        for match in _BREAK.finditer(text)
        if match.end() not in quoted
        and (match[0] or not _wraps(text, match.start()))
        and not (match[0] == "." and _ABBREVIATION.search(text[max(match.start() - 8, 0) : match.start()]))
    ]
    spans = []
    for start, end in zip([0, *ends], [*ends, len(text)], strict=True):
        if piece := text[start:end].strip():
            first = text.index(piece, start)
            spans.append((first, first + len(piece)))
    return spans


def _wraps(text: str, position: int) -> bool:
    """Whether the line break at `position` falls within a sentence, as in text wrapped to a width."""
    before, after = text[max(position - 40, 0) : position].split(), text[position : position + 40].split()
    if not (before and after) or text.startswith(("\n\n", "\r\n\r\n"), position):
        return False
    return before[-1].lower() in FUNCTION_WORDS or before[-1].endswith(",") or after[0] in PREPOSITIONS


def find_words(text: str) -> list[Word]:
    """The tokens of `tokenize(text)`, each with its span. Punctuation and emoji lie between them."""
    words = []
    position = 0
    for token in tokenize(text):
        start = position + text.startswith(" ", position)
        if token.isascii() and text[start : start + len(token)].lower() == token:
            span = (start, start + len(token))
        else:
            match = _as_typed(token).search(text, position)
            span = match.span() if match else (position, position)
        words.append(Word(token, *span))
        position = span[1]
    return words


def _as_typed(token: str) -> re.Pattern[str]:
    pieces = (
        f"(?:{_TYPED[piece]}|{re.escape(piece)})" if piece in _TYPED else re.escape(piece)
        for piece in _PIECE.findall(token)
    )
    return re.compile("\u00ad*".join(pieces), re.I)


def quoted(sentence: str) -> list[Span]:
    """What stands in quotation marks or in brackets other than round ones, unless that is all of it."""
    return [
        match.span() for match in _QUOTED.finditer(sentence) if len(match[0]) < len(sentence.rstrip(". "))
    ]


def is_headline(text: str, words: Sequence[Word]) -> bool:
    """Whether `text` is in capitals or Title Case, so that a capital does not mark a name."""
    typed = [(word.token, text[word.start : word.end]) for word in words if word.token.isalpha()]
    grammar = [written for token, written in typed[1:] if token in FUNCTION_WORDS]
    content = [written for token, written in typed if token not in FUNCTION_WORDS]
    shouted = text.isupper() and len(typed) > 1
    return all(word[:1].isupper() for word in content) and (shouted or any(map(str.istitle, grammar)))


def protected(text: str, words: Sequence[Word], known: Container[str] | None = None) -> list[bool]:
    """Which words of a sentence must survive as typed.

    They are names, figures, symbols, other scripts, whatever is quoted, and words outside `known`.
    """
    quotations = quoted(text)
    typed = [text[word.start : word.end] for word in words]
    named = [not written.islower() for written in typed]
    if is_headline(text, words):
        named = [not (written.islower() or written.istitle() or written.isupper()) for written in typed]
    elif typed and typed[0] == typed[0].capitalize():  # a name only as the start of one, as in "Golden Gate"
        named[0] = words[0].token not in FUNCTION_WORDS and len(typed) > 1 and typed[1].istitle()
    return [
        name
        or not _PLAIN.fullmatch(written)
        or (known is not None and word.token not in known and word.token not in FUNCTION_WORDS)
        or any(start <= word.start < end for start, end in quotations)
        for word, written, name in zip(words, typed, named, strict=True)
    ]
