"""What the models say of one image. Nothing is computed twice, whichever caption asks."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from capmend.checking.cloze.checker import ClozeChecker
from capmend.checking.cloze.checker import Reading as ClozeReading
from capmend.vision.features import Features
from capmend.vlm import View, VisionLanguageModel
from capmend.vlm.interface import Passage, Reading

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


@dataclass(eq=False)
class Witness:
    image: Features
    cloze: ClozeChecker | None
    vlm: VisionLanguageModel | None
    grey: Callable[[], View]  # a picture that shows nothing, for telling what the image adds
    trusted: Collection[str] = ()
    answers: dict[str, float | None] = field(default_factory=dict)
    _seen: dict[Passage, Reading] = field(default_factory=dict)
    _unseen: dict[Passage, Reading] = field(default_factory=dict)
    _readings: dict[str, dict[int, ClozeReading]] = field(default_factory=dict)

    @cached_property
    def view(self) -> View:
        assert self.vlm and self.image.picture
        return self.vlm.look(self.image.picture(self.vlm.size))

    @cached_property
    def reads(self) -> bool:
        """Whether the vision-language model can score a given text, which one on a server cannot."""
        return self.vlm is not None and self.view.read([]) is not None

    def ask(self, questions: Sequence[str]) -> list[float | None]:
        """The log-odds of yes."""
        return _remembered(self.answers, questions, lambda new: self.view.ask(new))

    def read(self, passages: Sequence[Passage]) -> list[Reading]:
        return _remembered(self._seen, passages, lambda new: self.view.read(new) or ())

    def read_blind(self, passages: Sequence[Passage]) -> list[Reading]:
        return _remembered(self._unseen, passages, lambda new: self.grey().read(new) or ())

    def fluency(self, texts: Sequence[str]) -> list[float]:
        """The log-probability of each text, whatever the image shows."""
        return [each.log_prob for each in self.read_blind([Passage("", f" {text}") for text in texts])]

    def reading(self, sentence: str, start: int) -> ClozeReading | None:
        """Of the word that starts at this character, if the cloze model knows it."""
        if self.cloze and sentence not in self._readings:
            self._readings[sentence] = self.cloze.read(self.image, sentence)
        return self._readings.get(sentence, {}).get(start)


def _remembered(
    known: dict[Key, Value], keys: Sequence[Key], compute: Callable[[list[Key]], Iterable[Value]]
) -> list[Value]:
    if new := [key for key in dict.fromkeys(keys) if key not in known]:
        known.update(zip(new, compute(new), strict=True))
    return [known[key] for key in keys]
