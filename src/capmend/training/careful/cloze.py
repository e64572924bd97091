"""Training the careful editor's cloze model on a collection's sound captions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, islice

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from capmend.checking.cloze.checker import ClozeChecker
from capmend.checking.cloze.model import NOTHING, ONE_WORD, SOMETHING_ELSE, Cloze, ImageState, Sides
from capmend.recall.codes import largest, unit
from capmend.text.spans import sentences
from capmend.text.tokenizer import tokenize
from capmend.text.vocabulary import UNK, Vocabulary
from capmend.training.examples import Examples
from capmend.training.loop import Batch, DevResult
from capmend.training.objectives import Loss

LONGEST = 48  # words of a sentence that are trained on
HIDDEN_SHARE = 0.04  # of context words, which become UNK as a name would
COMMON, SAMPLED = 500, 400  # besides a batch's own words, its softmax has these many
MOST_CHECKED, AT_ONCE = 640, 32  # dev images
MOST_PAIRS = 150_000
MOST_COMPARED = 20_000  # images among which similar ones are sought


@dataclass(frozen=True)
class Corpus:
    examples: Examples
    sentences: list[list[list[int]]]  # image → sentences → ids

    @classmethod
    def of(cls, examples: Examples, vocabulary: Vocabulary) -> "Corpus":
        def split(caption: str) -> Iterator[list[int]]:
            return (vocabulary.encode(tokenize(caption[a:b])[:LONGEST]) for a, b in sentences(caption))

        return cls(
            examples, [[ids for text in texts for ids in split(text) if ids] for texts in examples.captions]
        )

    def flat(self) -> list[list[int]]:
        return list(chain.from_iterable(self.sentences))

    def pairs(self, vocabulary: Vocabulary) -> list[tuple[list[int], list[int]]]:
        """Captions of one image. An image with a single caption is paired with the two most similar ones."""
        references = self.examples.references(vocabulary)
        pairs = list(
            islice((pair for captions in references for pair in combinations(captions[:5], 2)), MOST_PAIRS)
        )
        single = [i for i, captions in enumerate(references) if len(captions) == 1][:MOST_COMPARED]
        if 10 * len(single) > len(pairs):
            pooled = np.stack([features.pooled for features in self.examples.stream(single)])
            for i, row in zip(single, similar_images(pooled, 2), strict=True):
                pairs += [(references[i][0], references[single[j]][0]) for j in row]
        return pairs


def similar_images(pooled: np.ndarray, count: int) -> np.ndarray:
    """Each image's `count` nearest others."""
    vectors = unit(pooled - pooled.mean(0)).astype(np.float32)
    blocks = np.array_split(vectors, -(-len(vectors) // 512))
    return np.concatenate([largest(block @ vectors.T, count + 1)[:, 1:] for block in blocks])


@torch.no_grad()
def initialise(reader: ClozeChecker, first_new: int) -> None:
    """Words start at their frequency and, in a new model, at their place in the encoder's text space."""
    cloze, lexicon = reader.cloze, reader.lexicon
    rates = torch.from_numpy(reader.log_rate)[first_new:]
    cloze.mention_bias[first_new:] = rates
    cloze.word_bias[first_new:] = rates
    if lexicon and first_new == 0 and len(lexicon.ids) > cloze.settings.embedding:
        vectors = torch.from_numpy(unit(lexicon.vectors.codes)).float()
        axes = torch.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -cloze.settings.embedding :]
        ids = torch.from_numpy(lexicon.ids).long()
        cloze.embedding[ids] *= 0.5
        cloze.embedding[ids, : axes.shape[1]] += 0.85 * F.normalize(vectors @ axes)


class ClozeTask:
    """Four losses: each content word with and without the image, what gaps hold, and an image's mentions."""

    def __init__(self, reader: ClozeChecker, train: Corpus, dev: Corpus) -> None:
        self.reader, self.train, self.dev = reader, train, dev
        self.cloze: Cloze = reader.cloze
        self.by_rate = reader.content[np.argsort(-reader.log_rate[reader.content], kind="stable")]

    def objective(self, batch: Batch) -> Loss:
        losses, count = self._losses(self.train, batch.items, batch.rng, exact=False)
        return Loss(losses["seeing"] + 0.5 * (losses["blind"] + losses["gaps"] + losses["mentions"]), count)

    def check(self) -> DevResult:
        rng, total, words = np.random.default_rng(0), np.zeros(2), 0
        checked = range(len(self.dev.examples))[:MOST_CHECKED]
        for items in (checked[start : start + AT_ONCE] for start in checked[::AT_ONCE]):
            losses, count = self._losses(self.dev, items, rng, exact=True)
            total += [losses["seeing"].item(), losses["blind"].item()]
            words += count
        seeing, blind = -total / max(words, 1)
        return DevResult({"log-likelihood": seeing, "without the image": blind})

    def _losses(
        self, corpus: Corpus, items: Sequence[int], rng: np.random.Generator, exact: bool
    ) -> tuple[dict[str, Tensor], int]:
        rows = [ids for item in items for ids in corpus.sentences[item]]
        counts = np.array([len(corpus.sentences[item]) for item in items])
        lengths = np.array([len(ids) + 1 for ids in rows])
        following = np.concatenate([[*ids, UNK] for ids in rows])  # the word after each boundary
        images = np.repeat(np.repeat(np.arange(len(items)), counts), lengths)
        shown = np.where(rng.random(len(following)) < (0 if exact else HIDDEN_SHARE), UNK, following)
        sides = self.cloze.read([part[:-1].tolist() for part in np.split(shown, lengths.cumsum()[:-1])])
        sight = self.reader.see(corpus.examples.features(items))

        starts = np.flatnonzero(self.reader.is_content[following])
        columns, log_weights = self._columns(following[starts], rng, exact)
        targets = self._tensor(np.searchsorted(columns, following[starts]))
        seeing, blind = self.cloze.words(sides, starts, sight, images[starts], columns)
        return {
            "seeing": F.cross_entropy(seeing + log_weights, targets, reduction="sum"),
            "blind": F.cross_entropy(blind + log_weights, targets, reduction="sum"),
            "gaps": self._gap_loss(sides, following, lengths, rng),
            "mentions": self._mention_loss(sight, images[starts], following[starts], counts),
        }, len(starts)

    def _columns(
        self, targets: np.ndarray, rng: np.random.Generator, exact: bool
    ) -> tuple[np.ndarray, Tensor]:
        """The words of a softmax. A sample of the rare ones, weighted up, stands for them all."""
        certain = np.union1d(self.by_rate[: None if exact else COMMON], targets)
        rest = np.setdiff1d(self.by_rate, certain)
        sample = rng.permutation(rest)[:SAMPLED]
        columns = np.union1d(certain, sample)
        weights = np.where(np.isin(columns, sample), len(rest) / max(len(sample), 1), 1)
        return columns, self._tensor(np.log(weights).astype(np.float32))

    def _gap_loss(
        self, sides: Sides, following: np.ndarray, lengths: np.ndarray, rng: np.random.Generator
    ) -> Tensor:
        """Each boundary opens three gaps: of no word, of one, and of two to six."""
        count = len(following)
        starts = np.tile(np.arange(count), 3)
        sizes = np.concatenate([np.zeros(count, int), np.ones(count, int), rng.integers(2, 7, count)])
        inside = starts + sizes < np.repeat(lengths.cumsum(), lengths)[starts]
        starts, sizes = starts[inside], sizes[inside]
        one_word = (sizes == 1) & self.reader.is_content[following[starts]]
        targets = np.where(sizes == 0, NOTHING, np.where(one_word, ONE_WORD, SOMETHING_ELSE))
        logits = self.cloze.gaps(sides, starts, starts + sizes)
        return F.cross_entropy(logits, self._tensor(targets), reduction="sum")

    def _mention_loss(
        self, sight: ImageState, images: np.ndarray, words: np.ndarray, counts: np.ndarray
    ) -> Tensor:
        content = self.reader.content
        uses = np.zeros((len(counts), len(content)), np.float32)
        np.add.at(uses, (images, np.searchsorted(content, words)), 1)
        each = counts[:, None].astype(np.float32)
        shares = self._tensor(np.minimum(uses / np.maximum(each, 1), 1))
        logits = self.cloze.mentions(sight, content)
        return F.binary_cross_entropy_with_logits(logits, shares, self._tensor(each), reduction="sum")

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.cloze.embedding.device)
