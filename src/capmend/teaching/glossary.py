"""The user's words, and the model's words that they replace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from capmend.teaching.wording import Phrase, phrase

Meaning = Literal["individual", "kind", "nothing"]
FEWEST_IMAGES = 3  # that teach a word which nothing else marks as the user's own; set by hand


class Declared(NamedTuple):
    """What the user has said that a word means. It overrules what the captions suggest."""

    spelling: str
    meaning: Meaning
    stand_in: str = ""  # the word that it replaces, if that was given


@dataclass(frozen=True, eq=False)
class Name:
    """A row of the glossary: the name of an individual, or a word for a kind."""

    spelling: str
    replaces: dict[str, str]  # likeliest first, as in {"dog": "beagle", "dogs": "beagles"}
    examples: Sequence[str]  # content keys
    counters: Sequence[str] = ()  # the images that show what it is not
    individual: bool = False  # it belongs to one dog, and not to a kind of dog
    proper: bool = False  # it takes no article: "a brown dog" becomes "Rex"
    declared: bool = False  # by the user, so that no vote is taken
    everywhere: bool = False  # the user has said that it replaces its stand-in, whatever the image

    @cached_property
    def words(self) -> Phrase:
        return phrase(self.spelling)

    @cached_property
    def nouns(self) -> frozenset[str]:
        """The last word of each phrase that it replaces."""
        return frozenset(old.split()[-1] for old in self.replaces)

    @property
    def stand_in(self) -> str:
        """The model's likeliest word for it."""
        return next(iter(self.replaces))

    def expected(self, shares: Mapping[str, float]) -> float:
        """The share of recalled captions that have one of the model's words for it."""
        return sum(shares.get(noun, 0) for noun in sorted(self.nouns))
