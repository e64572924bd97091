"""Which words could stand in a claim's place, and make the same kind of claim."""

from functools import lru_cache

import numpy as np

from capmend.checking.claims import EMPTY, VISIBLE_ADJECTIVE, VISIBLE_NOUN, VISIBLE_VERB
from capmend.checking.findings import Assertion, Kind
from capmend.checking.topics import is_also, opposites, spelt, topic_of
from capmend.text.concreteness import concreteness
from capmend.text.english import FUNCTION_WORDS
from capmend.text.inflection import can_be, inflected
from capmend.text.parsing import AMOUNTS, PICTURE, PLACES

_OPEN = {
    "object": ("NOUN", VISIBLE_NOUN),
    "action": ("VERB", VISIBLE_VERB),
    "attribute": ("ADJ", VISIBLE_ADJECTIVE),
}
_BASE_TAG = {"object": "NN", "action": "VB"}
_SAME = {"grey": "gray", "golden": "gold", "blond": "blonde", "wood": "wooden", "metallic": "metal"}
_VAGUE = FUNCTION_WORDS | EMPTY | AMOUNTS | PICTURE | PLACES
REMEMBERED = 2**16  # words, which is more than a language model has tokens


def gathered(claim: Assertion, log_probs: dict[str, float]) -> dict[str, float]:
    """The words that suit the place, in their usual forms. A word's forms and other names are added up."""
    words: dict[str, float] = {}
    own = usual_form(claim.kind, claim.word.word)
    for word, log_prob in log_probs.items():
        if _suits(claim, form := usual_form(claim.kind, word)):
            form = own if is_also(own, form) else form
            words[form] = float(np.logaddexp(words.get(form, -np.inf), log_prob))
    return words


@lru_cache(REMEMBERED)
def usual_form(kind: Kind, word: str) -> str:
    """ "Runs" and "running" both give "run", "3" gives "three", and "grey" gives "gray"."""
    if kind in _BASE_TAG:
        return inflected(word, _BASE_TAG[kind]) if can_be(_OPEN[kind][0], word) else word
    return _SAME.get(word, spelt(word))


def _suits(claim: Assertion, word: str) -> bool:
    if claim.kind == "relation":
        return word in (claim.word.word, *opposites(claim.word.word))
    if claim.topic:
        return topic_of(word) == claim.topic
    return claim.kind in _OPEN and _is_visible(claim.kind, word)


@lru_cache(REMEMBERED)
def _is_visible(kind: Kind, word: str) -> bool:
    part, least = _OPEN[kind]
    plain = word not in _VAGUE and not topic_of(word)
    return plain and can_be(part, word) and (concreteness(word) or 0) >= least
