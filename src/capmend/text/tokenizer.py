"""Captions to words and back. Training, editing and scoring all use this one tokenizer."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain

from capmend.errors import CapmendError
from capmend.text.english import CONJUNCTIONS, PREPOSITIONS, article
from capmend.text.token_rules import BRACKETS, CLITICS, CROSSES_SPACE, FUSED, JOINER, SPECIAL_WORDS, split

#: Part of every score's signature and every model's manifest. It changes whenever some caption's tokens do.
TOKENIZER = "ptb-2"
# These differ on rare spellings alone (docs/scoring.md), which a model reads as unknown words.
_COMPATIBLE = ("ptb-1", TOKENIZER)

_PLAIN = re.compile(r"([A-Za-z, ]*+)\.?\s*")  # 97% of COCO's captions
_split_word = lru_cache(maxsize=1 << 17)(split)  # all of COCO has 54,231 spellings

_OPENING = {BRACKETS[bracket]: bracket for bracket in "([{"} | {"$": "$", "#": "#"}
_CLOSING = {BRACKETS[bracket]: bracket for bracket in ")]}"} | {"%": "%"}
_NEVER_AFTER_AN_ARTICLE = (CONJUNCTIONS | PREPOSITIONS | {"is", "are"}) - {"inside", "outside", "up", "off"}


def tokenize(text: str) -> list[str]:
    """Lower-cased tokens without punctuation, as coco-caption scores them.

    Any white space, line breaks included, is a space. The result is always that of `split`, found sooner.
    """
    if plain := _PLAIN.fullmatch(text):
        words = plain[1].lower().replace(",", " ").split()
        if SPECIAL_WORDS.isdisjoint(words):
            return words
    if CROSSES_SPACE.search(text):
        return split(text)
    return list(chain.from_iterable(map(_split_word, text.split())))


def check_tokenizer(what: object, tokenizer: str) -> None:
    """Refuse a stored model whose vocabulary came from a tokenizer that splits words otherwise."""
    if tokenizer not in _COMPATIBLE:
        raise CapmendError(
            f"{what} was trained with the tokenizer {tokenizer!r}, and this capmend has {TOKENIZER!r}: "
            "upgrade capmend, or train the model again"
        )


def detokenize(tokens: Iterable[str], *, capital: bool = True, full_stop: bool = True) -> str:
    """Tokens as people write them: `["a", "owl", "'s", "nest"]` becomes "An owl's nest."."""
    words = list(tokens)
    text = ""
    for previous, word, following in zip(["", *words], words, [*words[1:], ""], strict=False):
        attached = word in CLITICS or word in _CLOSING or previous in _OPENING or (previous, word) in FUSED
        if word in ("a", "an") and following[:1].isalnum() and following not in _NEVER_AFTER_AN_ARTICLE:
            word = article(following)
        written = _OPENING.get(word) or _CLOSING.get(word) or word.replace(JOINER, " ")
        text += written if attached or not text else " " + written
    if capital:
        text = text[:1].title() + text[1:]
    if full_stop and text and not text.endswith((".", "!", "?")):
        text += "."
    return text
