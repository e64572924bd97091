"""The last step of captioning with a taught model."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from capmend.results import Alternative, Rules
from capmend.teaching.taught import Neighbourhood
from capmend.text.rules import keeps, prefixed


def revise(near: Neighbourhood, options: Sequence[Alternative], rules: Rules) -> tuple[Alternative, ...]:
    """The model's captions in the user's words, or the neighbours' if those are better. Rules still hold."""
    copied = tuple(_copied(near, rules)) if near.copies else ()
    return copied or tuple(_renamed(near, each, rules) for each in options)


def _renamed(near: Neighbourhood, option: Alternative, rules: Rules) -> Alternative:
    text = rules.prefix + near.rename(option.caption.removeprefix(rules.prefix))
    return replace(option, caption=text) if keeps(rules, text) else option


def _copied(near: Neighbourhood, rules: Rules) -> Iterator[Alternative]:
    """A score is the logarithm of the caption's share of the neighbours' support."""
    support = near.consensus()
    total = sum(support.values())
    for text, share in support.items():
        if keeps(rules, caption := prefixed(rules.prefix, text)):
            yield Alternative(caption=caption, score=round(math.log((share + 1e-9) / (total + 1e-9)), 3))
