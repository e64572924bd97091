"""The last step of captioning with a taught model."""

import math
from collections.abc import Iterator
from dataclasses import replace

from capmend.drafting.generator import Request, Written
from capmend.results import Alternative, Rules
from capmend.teaching.taught import Neighbourhood
from capmend.text.rules import keeps, prefixed


def revise(near: Neighbourhood, written: Written, request: Request) -> Written:
    """The model's captions in the user's words, or the neighbours' if those are better. Rules still hold."""
    rules = request.rules or Rules()
    copied = list(_copied(near, rules)) if near.copies else []
    distinct: dict[str, Alternative] = {}
    for option in copied or (_renamed(near, each, rules) for each in written.alternatives):
        distinct.setdefault(option.caption, option)
    return replace(written, alternatives=tuple(distinct.values())[: request.n_best])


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
