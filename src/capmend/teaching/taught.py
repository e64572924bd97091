"""What a model's taught entries mean for an image."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from capmend.recall.codes import TINY, largest, unit
from capmend.recall.recaller import Recaller
from capmend.teaching.consensus import ConsensusScorer, shared_phrasing
from capmend.teaching.entries import TaughtImage
from capmend.teaching.glossary import Name
from capmend.teaching.individuals import unnamed
from capmend.teaching.likeness import Look
from capmend.teaching.memory import TaughtMemory
from capmend.teaching.wording import named, phrase, substitute
from capmend.text.english import is_content
from capmend.text.rules import places
from capmend.text.tokenizer import tokenize
from capmend.vision.features import Features

# "dev" marks a value that was chosen with `benchmarks/teaching.py --split dev`. The others were set by hand.

LEAST_EXPECTED = 0.02  # the share of recalled captions from which a word is expected of an image

# An image's neighbours among the entries, and their consensus
NEIGHBOURS, MOST_CAPTIONS = 32, 120
SHARPNESS = 4.0  # dev: a neighbour weighs 1 / distance to this power
PRIOR_ENTRIES = 5  # how many entries the training images' mean counts for, in the entries' centre

# Closeness: the similarity of the nearest entries, over that of the nearest training images
CLOSEST = 3  # of each
LEAST_SIMILARITY = 0.2  # under the divisor, or an image that is far from both would seem close
UNRELATED = 0.4  # dev: under which an image is never of their kind
BELONGS, FOREIGN = 0.9, 1.2  # dev: from which it is of their kind; and copying has the benefit of the doubt
DENSITY_ENTRIES, LEAST_DENSITY = 96, 0.7  # dev: density is the mean similarity of so many of the nearest

# Copying a taught caption
SAME_SCENE = 0.9  # the similarity from which an image is a taught one, resized or saved again
TRIALS = 16  # dev: the neighbours on which copying is tried out
PHRASING, CONTENT = 1.3, 0.8  # dev: how many times the model's scores it must reach there
PHRASING_BONUS, CONTENT_BONUS = 0.3, 1.5  # dev: added to those for each unit of closeness over FOREIGN

# Names
SEEN = 0.2  # dev: the share of recalled captions that must have the model's word, for a name to replace it
SEEN_AS_USUAL = 0.7  # dev: in place of SEEN, this much of that share in the name's own examples
VOTE_TEMPERATURE = 0.1  # as recall's


def expectations(recaller: Recaller, images: Sequence[Features]) -> list[dict[str, float]]:
    """The words that a memory leads one to expect of each image, with their shares of its captions."""
    shares, _ = recaller.shares(recaller.search(images))
    words = recaller.vocabulary.words
    return [
        {words[i]: round(float(row[i]), 2) for i in np.flatnonzero(row >= LEAST_EXPECTED)} for row in shares
    ]


def _top_mean(similarity: np.ndarray, count: int) -> float:
    return float(np.partition(similarity, -min(count, len(similarity)))[-count:].mean())


def _density(similarity: np.ndarray) -> float:
    return _top_mean(similarity, min(DENSITY_ENTRIES, len(similarity) // 2))


class Taught:
    """A model's taught entries. `recaller` is `base` with them added.

    The first `captioned` of `entries` have captions. The others only show what a word is, or is not.
    """

    def __init__(self, memory: TaughtMemory, base: Recaller) -> None:
        self.memory, self.names, self.base = memory, memory.glossary, base
        self.entries = entries = sorted(memory.entries.values(), key=lambda entry: not entry.captions)
        self.captioned = sum(bool(entry.captions) for entry in entries)
        self.rows = {entry.key: i for i, entry in enumerate(entries)}
        pooled = np.stack([entry.pooled for entry in entries])
        self.keys = base.memory.projection(pooled)
        pooled = pooled[: self.captioned]
        self.recaller = self._extended(pooled) if self.captioned else base
        prior = PRIOR_ENTRIES * base.memory.projection.mean
        self.centre = (unit(pooled).sum(0) + prior) / (len(pooled) + PRIOR_ENTRIES)
        self.vectors = self.centred(pooled)
        self.looks = {name: Look(name, entries, self.rows, self.keys, base) for name in self.names}
        self.shown: list[list[Name]] = [[] for _ in entries]  # the names that each entry is an example of
        for name, look in self.looks.items():
            for i in look.examples:
                self.shown[i].append(name)
        self.users: dict[str, list[int]] = defaultdict(list)
        for i, entry in enumerate(entries):
            for word in entry.uses:
                self.users[word].append(i)
        self.unknown = frozenset(word for word in self.users if word not in base.vocabulary)
        self.density, self.trial = cache(self._density), cache(self._trial)

    def _extended(self, pooled: np.ndarray) -> Recaller:
        """A dog called Cookie must not make the model recall cookies."""
        misleading = [n for n in self.names if n.individual and n.words[-1] in self.base.vocabulary]
        entries = [
            unnamed(entry, [name for name in misleading if entry.key in name.examples])
            for entry in self.entries[: self.captioned]
        ]
        return self.base.extended(pooled, [e.captions for e in entries], [e.name for e in entries])

    @cached_property
    def scorer(self) -> ConsensusScorer:
        return ConsensusScorer(self.entries[: self.captioned])

    def near(self, image: Features) -> "Neighbourhood":
        return Neighbourhood(self, image)

    def centred(self, pooled: np.ndarray) -> np.ndarray:
        """Whole vectors, since keys drop what tells foreign images apart, less what the entries share."""
        return unit(unit(pooled) - self.centre).astype(np.float32)

    def _density(self, index: int) -> float:
        return _density(np.delete(self.keys[[index]].dot(self.keys)[0, : self.captioned], index))

    def _trial(self, index: int) -> np.ndarray:
        """How the other entries' consensus and the model's own caption do on one entry.

        Row 0 is for phrasing, and row 1, by CIDEr, for content.
        """
        entry = self.entries[index]
        near = Neighbourhood(self, Features(entry.key, entry.pooled, entry.pooled[None]), without=index)
        rivals = [next(iter(near.consensus()), ""), near.rename(entry.said)]
        phrasing = [shared_phrasing(tokenize(text), entry.tokens) for text in rivals]
        return np.array([phrasing, self.scorer.table(rivals, entry.captions).mean(1)])


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """One image among the taught entries. Nothing here depends on any other image of a batch."""

    taught: Taught
    image: Features
    without: int | None = None  # an entry to leave out

    @cached_property
    def entry(self) -> TaughtImage | None:
        """The image's own entry, if that has captions."""
        index = self.taught.rows.get(self.image.key, self.taught.captioned)
        return self.taught.entries[index] if self.without != index < self.taught.captioned else None

    @cached_property
    def similarity(self) -> np.ndarray:
        """To each entry, by the memory's keys."""
        return self.taught.base.memory.projection(self.image.pooled[None]).dot(self.taught.keys)[0]

    @property
    def _described(self) -> np.ndarray:
        """The similarity to each entry that has captions."""
        return self.similarity[: self.taught.captioned]

    @property
    def _is_same_scene(self) -> bool:
        return bool(self.entry) or self._described.max(initial=0) >= SAME_SCENE

    @cached_property
    def expected(self) -> dict[str, float]:
        return expectations(self.taught.base, [self.image])[0]

    @cached_property
    def neighbours(self) -> tuple[list[int], np.ndarray]:
        """The nearest entries and their weights, which follow ratios of distances and so suit any domain."""
        cosines = self.taught.vectors @ self.taught.centred(self.image.pooled)
        nearest = [i for i in largest(cosines[None], NEIGHBOURS + 1)[0].tolist() if i != self.without]
        weights = np.maximum(1 - cosines[nearest].astype(np.float64), 1e-4) ** -SHARPNESS
        return nearest, weights / max(weights.sum(), TINY)

    @cached_property
    def closeness(self) -> float:
        """Above 1, the image is more like taught images than like any that the model trained on."""
        trained = self.taught.base.memory.similarities(self.image.pooled[None])[0]
        if not (count := min(CLOSEST, self.taught.captioned)):
            return 0
        return _top_mean(self._described, count) / max(_top_mean(trained, count), LEAST_SIMILARITY)

    @cached_property
    def belongs(self) -> bool:
        """Whether the image is of a kind with taught ones.

        Where the model has seen many more of the kind, closeness is low even then. Such an image belongs if
        the entries lie nearly as thick around it as around each other.
        """
        if self.closeness >= BELONGS:
            return True
        if self.closeness < UNRELATED or self.taught.captioned <= TRIALS:
            return False
        usual = np.mean([self.taught.density(i) for i in self.neighbours[0][:TRIALS]])
        return bool(_density(self._described) >= LEAST_DENSITY * usual)

    @cached_property
    def copies(self) -> bool:
        """Whether taught captions describe the image better than the model would.

        Copying is tried out on the neighbours themselves. It must be clearly nearer their phrasing, and
        lose little content. Closeness tips the balance, and decides where there are few of them.
        """
        if self._is_same_scene:
            return True
        if not self.belongs or not self._lends(self.neighbours[0][0]):
            return False
        nearest, _ = self.neighbours
        trials = np.array([self.taught.trial(i) for i in nearest[:TRIALS]])
        phrasing, content = trials[:, 0] @ [1, -PHRASING], trials[:, 1] @ [1, -CONTENT]
        excess = self.closeness - FOREIGN
        doubt = 0 if excess > 0 else phrasing.std() * len(phrasing) ** 0.5
        nearer = phrasing.sum() - doubt + PHRASING_BONUS * excess > 0
        return bool(nearer and content.sum() + CONTENT_BONUS * excess > 0)

    def consensus(self) -> dict[str, float]:
        """The neighbours' captions, best first, with their expected CIDEr."""
        lenders = [
            (self.taught.entries[i], w) for i, w in zip(*self.neighbours, strict=True) if self._lends(i)
        ]
        pairs = [
            (text, weight / len(entry.captions))
            for entry, weight in ([(self.entry, 1.0)] if self.entry else lenders)
            for text in entry.captions
        ][:MOST_CAPTIONS]
        if not pairs:
            return {}
        captions, shares = zip(*pairs, strict=True)
        return self.taught.scorer.rank(captions, np.array(shares))

    def _lends(self, index: int) -> bool:
        """Whether an entry's captions may be copied.

        One with an individual's name goes only to that individual. Unless there are enough to try copying
        on, it goes only to the same scene too: a few photos of a dog do not say what it does in the next.
        """
        for name in self.taught.shown[index]:
            enough = len(name.examples) >= TRIALS or self.similarity[index] >= SAME_SCENE
            if self.taught.looks[name].is_countered(self.similarity):
                return False
            if name.individual and not (enough and self.covers(name)):
                return False
        return True

    def typical(self, name: Name) -> float:
        return self.taught.looks[name].typical(self.similarity)

    def covers(self, name: Name) -> bool:
        """Whether `name` may replace the model's word in this image."""
        look = self.taught.looks[name]
        if look.is_countered(self.similarity):
            return False
        sure = name.everywhere or self.similarity[look.examples].max() >= SAME_SCENE
        return bool(sure or (look.fits(self.similarity) and self._shows(name)))

    def _shows(self, name: Name) -> bool:
        """Whether the memory expects the model's word for `name` here."""
        return name.expected(self.expected) >= min(SEEN, SEEN_AS_USUAL * self.taught.looks[name].usual)

    def vote(self, word: str) -> float:
        """The share of close taught captions that use `word`."""
        entries = self.taught.entries
        users = self.taught.users.get(word, [])
        return sum(self._weights[i] * entries[i].uses[word] / len(entries[i].captions) for i in users)

    @cached_property
    def _weights(self) -> list[float]:
        weights = np.exp(self.similarity / VOTE_TEMPERATURE)
        return (weights / weights.sum()).tolist()

    def names(self) -> list[Name]:
        """The user's words that apply to the image, likeliest first: see `spelling` and `stand_in`."""
        found = (n for n in self.taught.names if self.covers(n) and (not n.everywhere or self._shows(n)))
        return sorted(found, key=lambda name: (name.individual, self.typical(name)), reverse=True)

    def rename(self, text: str) -> str:
        """Any finished `text` in the user's words. An individual's name goes before a word for its kind."""
        tokens, looks = tokenize(text), self.taught.looks
        found = (n for n in looks if not n.nouns.isdisjoint(tokens) and looks[n].examples != [self.without])
        names = sorted(filter(self.covers, found), key=self.typical, reverse=True)
        for name in names:
            if name.proper and not places(name.words, tokenize(text)):
                text = named(text, list(map(phrase, name.replaces)), name.spelling)
        options = [option for name in names if not name.proper for option in self._options(name, tokens)]
        for _, old, name in sorted(options, key=lambda option: option[0], reverse=True):
            if not places(phrase(old), name.words) or not places(name.words, tokenize(text)):
                text = substitute(text, phrase(old), name.replaces[old])
        return text

    def _options(self, name: Name, tokens: Sequence[str]) -> Iterator[tuple[tuple, str, Name]]:
        """What `name` might replace, each with a rank. Where close entries disagree on a word, they vote."""
        vote, told = min(map(self.vote, name.words)), name.declared
        for old in name.replaces if told or not places(name.words, tokens) else ():
            if places(words := phrase(old), tokens) and (told or vote > min(map(self.vote, words))):
                yield (name.individual, len(words), vote), old, name

    def rewritten(self, original: str, rewrite: str) -> str:
        """`rewrite` in the user's words, or `original` where the model would undo what it was taught."""
        renamed = self.rename(rewrite)
        lost = self.trusted().intersection(tokenize(original)).difference(tokenize(renamed))
        return original if self.copies or lost else renamed

    def trusted(self) -> frozenset[str]:
        """The words that an editor must not take for faults."""
        words = set(self.taught.unknown)
        if self.entry:
            words.update(self.entry.uses)
        elif self.belongs:
            for entry in (self.taught.entries[i] for i in self.neighbours[0][:TRIALS]):
                words.update(w for w in entry.uses if self.copies or (is_content(w) and entry.surprises(w)))
        words.update(word for name in self.names() for word in name.words if is_content(word))
        return frozenset(words)
