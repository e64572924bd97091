"""Questions and scores from any model that gives its next-token distributions."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from capmend.vlm.interface import Objection, Passage, Reading
from capmend.vlm.packing import Tokens

YES, NO = ("Yes", "yes"), ("No", "no")
LIKELY = 48  # next tokens that a reading looks at; the colours that fit a place are among so many


class LocalView(ABC):
    """All token sequences go on from the image, with which the user's turn begins."""

    ends: Collection[int]  # the tokens that end the model's turn
    floor = -np.inf  # the model's

    @abstractmethod
    def turn(self, request: str, reply: str = "") -> Tokens:
        """The rest of the user's turn, and the start of the model's."""

    @abstractmethod
    def text(self, tokens: Sequence[int]) -> str:
        """With the space before the first."""

    @abstractmethod
    def distributions(self, sequences: Sequence[Tokens]) -> Iterator[tuple[Tokens, np.ndarray]]:
        """The log-probabilities of the next token after each sequence, in any order."""

    def ask(self, questions: Sequence[str]) -> list[float | None]:
        prompt = len(self.turn(""))
        yes, no = (sorted({self.turn("", word)[prompt] for word in words}) for words in (YES, NO))
        asked = [self.turn(question) for question in questions]
        odds = {
            tokens: float(np.logaddexp.reduce(row[yes]) - np.logaddexp.reduce(row[no]))
            for tokens, row in self.distributions(asked)
        }
        return [max(odds[tokens], self.floor) for tokens in asked]

    def read(self, passages: Sequence[Passage]) -> list[Reading]:
        starts = [self.turn(each.request, each.beginning) for each in passages]
        wholes = [self.turn(each.request, each.beginning + each.sequel) for each in passages]
        following: dict[Tokens, dict[int, float]] = {start: {} for start in starts}
        for start, whole in zip(starts, wholes, strict=True):
            for i in range(len(start), len(whole)):
                following.setdefault(whole[:i], {})[whole[i]] = 0.0
        likely: dict[Tokens, dict[str, float]] = {start: {} for start in starts}
        for history, row in self.distributions([*following]):
            following[history] = {token: float(row[token]) for token in following[history]}
            if history in likely:
                likely[history] = self._words(row)
        return [
            Reading(sum(following[whole[:i]][whole[i]] for i in range(len(start), len(whole))), likely[start])
            for start, whole in zip(starts, wholes, strict=True)
        ]

    def _words(self, log_probs: np.ndarray) -> dict[str, float]:
        """The likeliest first. A word's spellings, such as "Red" and "red", are added together."""
        words: dict[str, float] = {}
        best = np.argpartition(-log_probs, min(LIKELY, len(log_probs) - 1))[:LIKELY]
        for token in best[np.argsort(-log_probs[best], kind="stable")]:
            if (word := self.text([int(token)]).strip().lower()).isalnum():
                words[word] = float(np.logaddexp(words.get(word, -np.inf), log_probs[token]))
        return words

    def critique(self, caption: str) -> list[Objection] | None:
        return None
