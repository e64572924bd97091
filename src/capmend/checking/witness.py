"""What the models say of one image. Nothing is computed twice, whichever caption asks."""

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from capmend.checking.cloze.checker import ClozeChecker
from capmend.checking.cloze.checker import Reading as ClozeReading
from capmend.recall.codes import unit
from capmend.vision.features import Features
from capmend.vlm import View, VisionLanguageModel
from capmend.vlm.interface import Passage, Reading

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

PART = 0.6  # of an image's longer side: a closer look takes two crops, which overlap so that nothing is cut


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
    _closer: dict[str, float] = field(default_factory=dict)
    _cosines: dict[str, float] = field(default_factory=dict)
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

    def ask_closer(self, questions: Sequence[str]) -> list[float]:
        """The most affirmative answer on a part of the image. In the whole, the model misses small things."""

        def best(new: list[str]) -> Iterable[float]:
            answers = zip(*(part.ask(new) for part in self.parts), strict=True)
            return (max(odds or 0.0 for odds in each) for each in answers)

        return _remembered(self._closer, questions, best)

    @cached_property
    def parts(self) -> list[View]:
        """The two ends of the image. There are none if the model already sees all its pixels."""
        assert self.vlm and self.image.picture
        picture = self.image.picture(math.ceil(self.vlm.size / PART))
        width, height = picture.size
        if max(width, height) <= self.vlm.size:
            return []
        wide, high = (round(PART * width), height) if width >= height else (width, round(PART * height))
        boxes = (0, 0, wide, high), (width - wide, height - high, width, height)
        return [self.vlm.look(picture.crop(box)) for box in boxes]

    def cosines(self, texts: Sequence[str]) -> list[float]:
        """Between the image and each text, in the encoder's joint space."""
        embed = self.cloze and self.cloze.embed
        assert embed
        return _remembered(self._cosines, texts, lambda new: map(float, embed(new) @ unit(self.image.pooled)))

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
