"""Between probabilities and log-odds."""

import math


def probability(odds: float) -> float:
    return (1 + math.tanh(odds / 2)) / 2


def log_odds(chance: float) -> float:
    return -math.inf if chance <= 0 else math.inf if chance >= 1 else math.log(chance / (1 - chance))
