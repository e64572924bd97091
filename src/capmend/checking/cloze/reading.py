"""What the cloze model makes of a sentence beside an image."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from capmend.checking.cloze.model import NOTHING, ONE_WORD, Cloze, ImageState, Sides
from capmend.checking.cloze.relations import SYNONYM, Relations
from capmend.checking.cloze.sentence import Sentence
from capmend.recall.lexicon import Lexicon, content_words
from capmend.storage.standardiser import Standardiser
from capmend.text.english import FUNCTION_WORDS
from capmend.text.vocabulary import Vocabulary
from capmend.vision.features import Features

WIDEST_GAP = 8
NEVER = -30.0  # the log-probability of a word that is not a content word
RAREST = 1e-5


@dataclass(frozen=True, eq=False)
class Reading:
    """`seeing` and `blind` have a row for each of `places`, then one for `hole` and one for the end."""

    sentence: Sentence
    places: np.ndarray  # the positions of the known content words
    hole: int  # the boundary where a word is most likely missing
    seeing: np.ndarray  # (places + 2, V) log P(word | both sides, image)
    blind: np.ndarray  # (places + 2, V) log P(word | both sides)
    gaps: np.ndarray  # (boundary, words taken out, 3) log P(what lies there)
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

    def join(self, first: int, last: int) -> float:
        """The log-probability that the sentence reads on with words `first` to `last` taken out."""
        return float(self.gaps[first, last - first, NOTHING])

    @cached_property
    def style(self) -> list[float]:
        """How far the sentence is from those that the model knows, which is how little to trust the model."""
        count = len(self.sentence)
        grammar = sum(token in FUNCTION_WORDS for token in self.sentence.tokens)
        usual = self.blind[np.arange(len(self.places)), self.ids]
        return [
            np.log(count),
            grammar / count,
            (count - grammar - len(self.places)) / count,
            float(np.median(usual)) if len(usual) else 0.0,
            float(self.gaps[:, 0, NOTHING].mean()),
        ]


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
    def read(self, image: Features, sentences: Sequence[Sentence]) -> list[Reading]:
        """Each sentence has at least one word."""
        sight = self.see([image])
        sides = self.cloze.read([sentence.ids for sentence in sentences])
        gaps = np.split(self._gaps(sides), sides.offsets[1:])
        places = [np.flatnonzero(self.is_content[sentence.ids]) for sentence in sentences]
        holes = [1 + int(np.argmax(table[1:, 0, ONE_WORD] - table[1:, 0, NOTHING])) for table in gaps]
        starts, ends = [], []
        for sentence, content, hole, offset in zip(sentences, places, holes, sides.offsets, strict=True):
            starts.append(offset + np.array([*content, hole, len(sentence)]))
            ends.append(offset + np.array([*(content + 1), hole, len(sentence)]))
        cuts = np.cumsum([len(rows) for rows in starts])
        logits = self.cloze.words(
            sides, np.concatenate(starts), np.concatenate(ends), sight, np.zeros(cuts[-1], int), self.content
        )
        seeing, blind = (np.split(self._by_word(view.log_softmax(1), NEVER), cuts[:-1]) for view in logits)
        mentions = torch.nn.functional.logsigmoid(self.cloze.mentions(sight, self.content))
        lift = self._by_word(mentions, np.log(RAREST))[0] - self.log_rate
        parts = zip(sentences, places, holes, seeing, blind, gaps, strict=True)
        lexicon = sight.lexicon[0].numpy()
        return [
            Reading(sentence, content, hole, with_image, without, between, lift, lexicon)
            for sentence, content, hole, with_image, without, between in parts
        ]

    def with_synonyms(self, log_probs: np.ndarray, rows: np.ndarray, words: np.ndarray) -> np.ndarray:
        """The log-probability, in each of `rows`, of its word or one that means much the same."""
        shares = np.minimum(self.relations.overlap[words] / (1.5 * SYNONYM), 1) ** 2
        others = np.exp(log_probs[rows[:, None], self.relations.partners[words]])
        return np.log(np.exp(log_probs[rows, words]) + (shares * others).sum(1) + 1e-12)

    def _gaps(self, sides: Sides) -> np.ndarray:
        """Entries that reach past the end of their sentence mean nothing."""
        count = len(sides.left)
        starts = np.repeat(np.arange(count), WIDEST_GAP + 1)
        ends = np.minimum(starts + np.tile(np.arange(WIDEST_GAP + 1), count), count - 1)
        return self.cloze.gaps(sides, starts, ends).log_softmax(1).view(count, -1, 3).numpy()

    def _by_word(self, values: torch.Tensor, elsewhere: float) -> np.ndarray:
        table = np.full((len(values), len(self.vocabulary)), elsewhere, np.float32)
        table[:, self.content] = values.numpy()
        return table
