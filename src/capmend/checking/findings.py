"""A claim under examination: its evidence, the words that might stand in its place, and its doubt."""

from dataclasses import dataclass, field

from capmend.checking.claims import Assertion
from capmend.results import Fix

Evidence = dict[str, float]  # by name; docs/checking.md lists them


@dataclass(eq=False)
class Rival:
    """Another word for the claim's place."""

    word: str
    claim: Assertion  # what the sentence would then assert
    sentence: str
    evidence: Evidence
    odds: float = 0.0  # log-odds that the claim is false and this word right


@dataclass(eq=False)
class Finding:
    claim: Assertion
    evidence: Evidence
    rivals: list[Rival] = field(default_factory=list)
    doubt: float = 0.0
    fix: Fix | None = None

    @property
    def best_rival(self) -> Rival | None:
        return max(self.rivals, key=lambda rival: rival.odds, default=None)
