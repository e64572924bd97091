"""What the cloze model makes of a sentence beside an image."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from capmend.checking.cloze.model import Cloze, ImageState
from capmend.checking.cloze.relations import Relations
from capmend.checking.cloze.sentence import Sentence
from capmend.recall.lexicon import Lexicon, content_words
from capmend.storage.standardiser import Standardiser
from capmend.text.vocabulary import Vocabulary
from capmend.vision.features import Features

NEVER = -30.0  # the log-probability of a word that is not a content word
RAREST = 1e-5


@dataclass(frozen=True, eq=False)
class Reading:
    """`seeing` and `blind` have a row for each of `places`."""

    sentence: Sentence
    places: np.ndarray  # the positions of the known content words
    seeing: np.ndarray  # (places, V) log P(word | both sides, image)
    blind: np.ndarray  # (places, V) log P(word | both sides)
    lift: np.ndarray  # (V,) log of how much more than usual this image's captions use each word
    lexicon: np.ndarray  # (V,)

    @cached_property
    def ids(self) -> np.ndarray:
        return np.array(self.sentence.ids, int)[self.places]

    @cached_property
    def support(self) -> np.ndarray:
        """For each of `places`, the log of how much more likely the image makes its word."""
        rows = np.arange(len(self.places))
        return self.seeing[rows, self.ids] - self.blind[rows, self.ids]

    def row(self, start: int) -> int | None:
        """The row of the word that starts at this character, if it is a known content word."""
        starts = [self.sentence.words[place].start for place in self.places]
        return starts.index(start) if start in starts else None


class Reader:
    def __init__(
        self,
        cloze: Cloze,
        relations: Relations,
        standardiser: Standardiser,
        vocabulary: Vocabulary,
        lexicon: Lexicon | None,
    ) -> None:
        self.cloze, self.relations, self.standardiser = cloze, relations, standardiser
        self.vocabulary, self.lexicon = vocabulary, lexicon
        self.content = np.array(vocabulary.encode(content_words(vocabulary)), int)
        self.is_content = np.isin(np.arange(len(vocabulary)), self.content)
        self.writable = self.is_content & np.array([word.isalpha() for word in vocabulary.words])
        self.log_rate = np.log(relations.rate + RAREST)

    def see(self, images: Sequence[Features]) -> ImageState:
        device = self.cloze.embedding.device
        scores = np.zeros((len(images), len(self.vocabulary)), np.float32)
        if self.lexicon:
            known = self.lexicon.scores(np.stack([image.pooled for image in images]))[:, : scores.shape[1]]
            scores[:, : known.shape[1]] = known
        return self.cloze.see(self.standardiser.context(images, device), torch.from_numpy(scores).to(device))

    @torch.inference_mode()
    def read(self, image: Features, sentence: Sentence) -> Reading:
        """The sentence has at least one known content word."""
        sight, places = self.see([image]), np.flatnonzero(self.is_content[sentence.ids])
        sides = self.cloze.read([sentence.ids])
        logits = self.cloze.words(sides, places, places + 1, sight, np.zeros(len(places), int), self.content)
        seeing, blind = (self._by_word(view.log_softmax(1), NEVER) for view in logits)
        mentions = torch.nn.functional.logsigmoid(self.cloze.mentions(sight, self.content))
        lift = self._by_word(mentions, np.log(RAREST))[0] - self.log_rate
        return Reading(sentence, places, seeing, blind, lift, sight.lexicon[0].numpy())

    def _by_word(self, values: torch.Tensor, elsewhere: float) -> np.ndarray:
        table = np.full((len(values), len(self.vocabulary)), elsewhere, np.float32)
        table[:, self.content] = values.numpy()
        return table
