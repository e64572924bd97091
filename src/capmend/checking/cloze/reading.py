"""What the cloze model makes of a sentence beside an image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from capmend.checking.cloze.model import Cloze, ImageState
from capmend.checking.cloze.relations import Relations
from capmend.recall.lexicon import Lexicon, content_words
from capmend.storage.standardiser import Standardiser
from capmend.text.spans import find_words
from capmend.text.vocabulary import Vocabulary
from capmend.vision.features import Features

NEVER = -30.0  # the log-probability of a word that is not a content word
RAREST = 1e-5


@dataclass(frozen=True, eq=False)
class Reading:
    """What the model makes of the place of one word."""

    word: int
    seeing: np.ndarray  # (V,) log P(word | both sides, image)
    support: np.ndarray  # (V,) the log of how much more likely the image makes each word here
    lift: np.ndarray  # (V,) log of how much more than usual this image's captions use each word
    lexicon: np.ndarray  # (V,)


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
        self.log_rate = np.log(relations.rate + RAREST)

    def see(self, images: Sequence[Features]) -> ImageState:
        device = self.cloze.embedding.device
        scores = np.zeros((len(images), len(self.vocabulary)), np.float32)
        if self.lexicon:
            known = self.lexicon.scores(np.stack([image.pooled for image in images]))[:, : scores.shape[1]]
            scores[:, : known.shape[1]] = known
        return self.cloze.see(self.standardiser.context(images, device), torch.from_numpy(scores).to(device))

    @torch.inference_mode()
    def read(self, image: Features, sentence: str) -> dict[int, Reading]:
        """For each known content word, by the character at which it starts."""
        words = find_words(sentence)
        ids = self.vocabulary.encode(word.token for word in words)
        if not len(places := np.flatnonzero(self.is_content[ids])):
            return {}
        sight, sides = self.see([image]), self.cloze.read([ids])
        logits = self.cloze.words(sides, places, sight, np.zeros(len(places), int), self.content)
        seeing, blind = (self._by_word(view.log_softmax(1), NEVER) for view in logits)
        mentions = torch.nn.functional.logsigmoid(self.cloze.mentions(sight, self.content))
        lift = self._by_word(mentions, np.log(RAREST))[0] - self.log_rate
        return {
            words[place].start: Reading(
                ids[place], seeing[row], seeing[row] - blind[row], lift, sight.lexicon[0].numpy()
            )
            for row, place in enumerate(places)
        }

    def _by_word(self, values: torch.Tensor, elsewhere: float) -> np.ndarray:
        table = np.full((len(values), len(self.vocabulary)), elsewhere, np.float32)
        table[:, self.content] = values.numpy()
        return table
