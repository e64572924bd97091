"""Captions to words and back. Training, editing and scoring all use this one tokenizer."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain

from capmend.text.english import CONJUNCTIONS, PREPOSITIONS, article
from capmend.text.ptb import JOINER, lex, plain_words

#: Part of every score's signature. It changes whenever some caption's tokens do.
TOKENIZER = "ptb-1"

# coco-caption means to drop brackets too, but looks for them in upper case after lower-casing, so they stay.
_PUNCTUATION = frozenset(["''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";"])
# Where a token can span a space or depend on what follows one: "1 1/2", "No. 5", "plan B. The", "<a b>".
_CONTEXT = re.compile(r"[\d.)<](?:(?<=<)|\s+\S(?<=\d)|(?<=\.)\s+\S)")

_OPENING = {"-lrb-": "(", "-lsb-": "[", "-lcb-": "{", "$": "$", "#": "#"}
_CLOSING = {"-rrb-": ")", "-rsb-": "]", "-rcb-": "}", "%": "%"}
_CLITICS = frozenset(["'s", "'re", "'ve", "'ll", "'d", "'m", "n't"])
_FUSED = frozenset(
    [("can", "not"), ("gon", "na"), ("wan", "na"), ("got", "ta"), ("lem", "me"), ("gim", "me")]
)
_NEVER_AFTER_AN_ARTICLE = (CONJUNCTIONS | PREPOSITIONS | {"is", "are"}) - {"inside", "outside", "up", "off"}


def tokenize(text: str) -> list[str]:
    """Lower-cased Penn Treebank tokens without punctuation, as coco-caption scores them.

    Any white space, line breaks included, is a space.
    """
    if (words := plain_words(text)) is not None:
        return words
    if _CONTEXT.search(text):
        return _words(" ".join(text.split()))
    return list(chain.from_iterable(map(_cached_words, text.split())))


def _words(text: str) -> list[str]:
    return plain_words(text) or [token for token in lex(text) if token not in _PUNCTUATION]


_cached_words = lru_cache(maxsize=1 << 17)(_words)


def detokenize(tokens: Iterable[str], *, capital: bool = True, full_stop: bool = True) -> str:
    """Tokens as people write them: `["a", "owl", "'s", "nest"]` becomes "An owl's nest."."""
    words = list(tokens)
    text = ""
    for previous, word, following in zip(["", *words], words, [*words[1:], ""], strict=False):
        attached = word in _CLITICS or word in _CLOSING or previous in _OPENING or (previous, word) in _FUSED
        if word in ("a", "an") and following[:1].isalnum() and following not in _NEVER_AFTER_AN_ARTICLE:
            word = article(following)
        written = _OPENING.get(word) or _CLOSING.get(word) or word.replace(JOINER, " ")
        text += written if attached or not text else " " + written
    if capital:
        text = text[:1].title() + text[1:]
    if full_stop and text and not text.endswith((".", "!", "?")):
        text += "."
    return text
