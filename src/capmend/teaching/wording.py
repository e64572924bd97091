"""Putting a name into a written caption."""

from collections.abc import Sequence

from capmend.text.english import ARTICLES, POSSESSIVES, article, is_content
from capmend.text.spans import find_words

Phrase = tuple[str, ...]


def places(phrase: Phrase, tokens: Sequence[str]) -> list[int]:
    return [
        i
        for i, word in enumerate(tokens)
        if word == phrase[0] and tuple(tokens[i : i + len(phrase)]) == phrase
    ]


def phrase_start(tokens: Sequence[str], at: int) -> int:
    """Where the article stands of the noun at `at`, as in "a black and white dog"; `at` if it has none."""
    for i in range(at - 1, max(at - 6, -1), -1):
        if tokens[i] in ARTICLES or tokens[i] in POSSESSIVES:
            return i
        joins_adjectives = tokens[i] == "and" and i < at - 1
        if not (is_content(tokens[i]) or joins_adjectives) or tokens[i].endswith("ing"):
            break
    return at


def substitute(text: str, old: Phrase, new: str, *, proper: bool = False) -> str:
    """`text` with `new` for `old`, and the article to match. A proper name replaces one mention only."""
    words = find_words(text)
    tokens = [word.token for word in words]
    found = places(old, tokens)
    limit = len(tokens)
    for at in reversed(found[:1] if proper else found):
        if at + len(old) > limit:
            continue
        first, written = at, new
        if proper:
            first = phrase_start(tokens, at)
        elif at and tokens[at - 1] in ("a", "an"):
            first, written = at - 1, f"{article(new)} {new}"
        start, limit = words[first].start, first
        if text[start].isupper() and written.split()[0].islower():
            written = written[0].upper() + written[1:]
        text = text[:start] + written + text[words[at + len(old) - 1].end :]
    return text
