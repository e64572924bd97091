"""A claim under examination: its evidence, the words that might stand in its place, and its doubt."""

import math
from dataclasses import dataclass, field

from capmend.checking.claims import Assertion
from capmend.results import Fix

Evidence = dict[str, float]  # by the names in `judge.INPUTS`


@dataclass(eq=False)
class Rival:
    """Other words for the claim's place."""

    word: str
    fix: Fix  # of the claim's sentence, or just the words if a server proposed them
    evidence: Evidence = field(default_factory=dict)
    odds: float = 0.0  # that this word is right, against the claim's being true


@dataclass(eq=False)
class Finding:
    claim: Assertion
    evidence: Evidence = field(default_factory=dict)
    suggested: dict[str, float] = field(default_factory=dict)  # other words, with their summed chances
    probed: dict[str, float] = field(default_factory=dict)  # the log-probability of each answer to its probe
    rivals: list[Rival] = field(default_factory=list)
    odds: float = 0.0  # that it is false, rivals included
    doubt: float = 0.0  # the chance of that, less what is the fault of the thing that it speaks of
    fix: Fix | None = None
    confidence: float = 0.0  # that the fix makes the caption truer

    @property
    def chance(self) -> float:
        return self.odds / (1 + self.odds)

    @property
    def best_rival(self) -> Rival | None:
        return max(self.rivals, key=lambda rival: rival.odds, default=None)

    def suggest(self, log_probs: dict[str, float]) -> None:
        """Take in those of a model's words that could stand in the claim's place."""
        for word, log_prob in log_probs.items():
            self.suggested[word] = self.suggested.get(word, 0.0) + math.exp(log_prob)
