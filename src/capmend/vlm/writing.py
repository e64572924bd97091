"""Greedy decoding of a reply, for any model that runs here."""

import numpy as np

from capmend.vlm.interface import Prompt, Reply
from capmend.vlm.local import LocalView
from capmend.vlm.packing import Tokens

LOOP = 8  # tokens; no run of so many comes twice, as greedy decoding would then repeat it for ever


class Writer:
    def __init__(self, view: LocalView, prompt: Prompt) -> None:
        self.view, self.prompt = view, prompt
        self.tokens: list[int] = []
        self.chances: list[float] = []
        self.finished = False
        spelt = (self._spelt(form) for word in prompt.avoided for form in (word, word.capitalize()))
        self.blocked = [tokens[0] for tokens in spelt if len(tokens) == 1]
        self.sequels: dict[Tokens, list[int]] = {}  # what has followed each run of tokens

    def _spelt(self, word: str) -> Tokens:
        return self.view.turn("", f"a {word}" if word.strip() else f"a{word}")[len(self.view.turn("", "a")) :]

    @property
    def text(self) -> str:
        return (self.prompt.beginning + self.view.text(self.tokens)).strip()

    @property
    def reply(self) -> Reply:
        return Reply(self.text, self.finished, tuple(self.chances))

    def goes_on(self, log_probs: np.ndarray) -> bool:
        sequels = self.sequels.setdefault(tuple(self.tokens[1 - LOOP :]), [])
        log_probs[self.blocked + sequels] = -np.inf
        token = int(log_probs.argmax())
        if token in self.view.ends:
            self.finished = True
            return False
        sequels.append(token)
        self.tokens.append(token)
        self.chances.append(float(np.exp(log_probs[token])))
        return len(self.tokens) < self.prompt.most_tokens and not self.prompt.enough(self.text)
