"""Putting a name into a written caption."""

import re
from collections.abc import Sequence
from dataclasses import replace

from capmend.text.diff import apply
from capmend.text.english import ARTICLES, POSSESSIVES, is_content
from capmend.text.spans import find_words
from capmend.text.splicing import splice

Phrase = tuple[str, ...]
MOST_MODIFIERS = 4  # words between an article and its noun; set by hand


def places(phrase: Phrase, tokens: Sequence[str]) -> list[int]:
    return [
        i
        for i, word in enumerate(tokens)
        if word == phrase[0] and tuple(tokens[i : i + len(phrase)]) == phrase
    ]


def phrase_start(tokens: Sequence[str], at: int) -> int:
    """Where the article stands of the noun at `at`, as in "a black and white dog"; `at` if it has none."""
    for i in range(at - 1, max(at - MOST_MODIFIERS - 2, -1), -1):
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
    edits, limit = [], len(tokens)
    for at in reversed(found[:1] if proper else found):
        if at + len(old) <= limit:
            limit = phrase_start(tokens, at) if proper else at
            edit = splice(text, words, limit, at + len(old), [new])
            if not new.split()[0].islower():  # "iPup" keeps its case, even at the start
                edit = replace(edit, new=re.sub(re.escape(new), lambda _: new, edit.new, flags=re.I))
            edits.append(edit)
    return apply(text, edits)
