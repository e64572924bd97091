"""A collection's threshold of doubt, from the reviewer's decisions on its doubted phrases.

The checker's doubts are calibrated on other photos. One number is fitted here: a shift of their log-odds,
under a normal prior. Only doubted phrases are ever judged, but choosing by the doubt itself does not bias
that fit, so the threshold can move down as well as up.
"""

import math
from collections import Counter
from typing import NamedTuple

from capmend.checking.judge import THRESHOLD
from capmend.checking.rules import KINDS
from capmend.results import Claim
from capmend.support.odds import probability

FEWEST_LABELS = 10  # by choice: a slip or two on the first photo should change nothing
PRIOR_VARIANCE = 0.25  # of the shift, by choice: it weighs as much as 16 labels at a doubt of one half
MOST_SHIFT = 3.0  # odds of 20 to 1; further, nothing would be doubted, and so nothing could move it back
_CERTAIN = 0.995  # a doubt is stored rounded, and one of 0 or 1 has no log-odds
_HALVINGS = 16


class Label(NamedTuple):
    """The reviewer's word on one doubted phrase."""

    doubt: float
    false: bool


def fit_threshold(labels: Counter[Label]) -> float | None:
    """The doubt that means here what the default means elsewhere. None until enough is known."""
    if labels.total() < FEWEST_LABELS:
        return None
    groups = [(_log_odds(label.doubt), label.false, count) for label, count in labels.items()]
    low, high = -MOST_SHIFT, MOST_SHIFT
    for _ in range(_HALVINGS):  # the log-posterior is concave, so its slope crosses zero once
        shift = (low + high) / 2
        slope = sum(count * (false - probability(odds + shift)) for odds, false, count in groups)
        low, high = (shift, high) if slope > shift / PRIOR_VARIANCE else (low, shift)
    return round(probability(_log_odds(THRESHOLD) - shift), 2)


def is_doubted(claim: Claim, threshold: float | None) -> bool:
    """The checker's own verdict stands, but for claims between its threshold and the collection's."""
    if threshold is None or threshold == THRESHOLD or claim.kind in KINDS:
        return claim.doubted
    reaches = claim.doubt >= threshold
    return (claim.doubted and reaches) if threshold > THRESHOLD else (claim.doubted or reaches)


def _log_odds(doubt: float) -> float:
    chance = min(max(doubt, 1 - _CERTAIN), _CERTAIN)
    return math.log(chance / (1 - chance))
