"""From log-odds to a probability."""

import math


def probability(odds: float) -> float:
    return (1 + math.tanh(odds / 2)) / 2
