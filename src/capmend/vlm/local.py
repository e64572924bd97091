"""Questions and scores from any model that gives its next-token distributions."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from capmend.vlm.packing import Tokens

DESCRIBE = "Describe the image in one sentence."
YES, NO = ("Yes", "yes"), ("No", "no")


class LocalView(ABC):
    """All token sequences go on from the image, with which the user's turn begins."""

    ends: Collection[int]  # the tokens that end the model's turn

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
        return [odds[tokens] for tokens in asked]

    def score(self, texts: Sequence[tuple[str, str]]) -> list[float]:
        steps = []  # for each text, the (history, token) of its sequel
        for beginning, sequel in texts:
            whole = self.turn(DESCRIBE, beginning + sequel)
            first = len(self.turn(DESCRIBE, beginning))
            steps.append([(whole[:i], whole[i]) for i in range(first, len(whole))])
        wanted: dict[Tokens, set[int]] = {}
        for history, token in (step for text in steps for step in text):
            wanted.setdefault(history, set()).add(token)
        found = {
            (history, token): float(row[token])
            for history, row in self.distributions([*wanted])
            for token in wanted[history]
        }
        return [sum(found[step] for step in text) for text in steps]

    def suggest(self, beginnings: Sequence[str], count: int) -> list[list[str]]:
        histories = [self.turn(DESCRIBE, beginning) for beginning in beginnings]
        best = {
            history: [self.text([int(token)]).strip() for token in np.argsort(-row)[:count]]
            for history, row in self.distributions(histories)
        }
        return [[word for word in best[history] if word.isalpha()] for history in histories]
