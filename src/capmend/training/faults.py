"""Sound captions with faults planted in them, from which an editor learns what to keep and what to mend.

Every word that is planted comes from the collection itself.
"""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from capmend.checking.cloze.relations import NEIGHBOURS, Relations
from capmend.recall.lexicon import content_words
from capmend.text.english import DANGLING, PREPOSITIONS, article
from capmend.text.vocabulary import Vocabulary
from capmend.training.careful.cloze import Corpus
from capmend.training.examples import Examples

Kind = Literal["wrong", "invented", "repeated", "dropped", "dangling"]
Change = tuple[int, int, list[int]]  # the words from the first place up to the second give way to these

# Each kind's share, set by hand. An editor that cannot see the image gets the faults that words alone show.
SEEN: Mapping[Kind, float] = {
    "wrong": 0.8,
    "invented": 0.08,
    "repeated": 0.06,
    "dropped": 0.03,
    "dangling": 0.03,
}
UNSEEN: Mapping[Kind, float] = {"repeated": 0.5, "dropped": 0.25, "dangling": 0.25}
LONGEST_REPEAT = 4  # words
CONTRAST = 0.15  # two words that overlap more than this may both be true of an image


class Planter:
    def __init__(self, examples: Examples, vocabulary: Vocabulary) -> None:
        corpus = Corpus.of(examples, vocabulary)
        self.vocabulary, self.sentences = vocabulary, corpus.flat()
        self.relations = Relations.learn(vocabulary, self.sentences, corpus.pairs(vocabulary))
        self.is_content = np.isin(vocabulary.words, content_words(vocabulary))
        # Words that captions of one image agree on are those that an image can prove wrong.
        agreement = self.relations.agreement
        typical = np.average(agreement, weights=self.relations.rate * self.is_content + 1e-12)
        self.checkable = np.minimum((agreement + 1e-3) / (0.6 * typical + 1e-3), 1) ** 2
        self.checkable *= self.is_content & np.char.isalpha(vocabulary.words)

    def spoil(
        self,
        caption: Sequence[int],
        references: Sequence[Sequence[int]],
        kinds: Mapping[Kind, float],
        faults: float,
        rng: np.random.Generator,
    ) -> list[int]:
        """With `faults` faults on average, and sometimes none. `references` say what is true of the image."""
        ids, words = list(caption), self.vocabulary.words
        said = np.bincount([word for each in references for word in set(each)], minlength=len(words))
        for kind in rng.choice(list(kinds), rng.poisson(faults), p=list(kinds.values())).tolist():
            if len(ids) > 1 and (change := self._change(kind, ids, said, rng)):
                first, last, new = change
                ids[first:last] = new
                if first and new and words[ids[first - 1]] in ("a", "an"):  # or it would betray the fault
                    [ids[first - 1]] = self.vocabulary.encode([article(words[new[0]])])
        return ids

    def _change(
        self, kind: Kind, ids: list[int], said: np.ndarray, rng: np.random.Generator
    ) -> Change | None:
        """None if the caption offers no place for that fault."""
        words, count = self.vocabulary.words, len(ids)
        if kind == "wrong":
            return self._wrong(np.array(ids), said, rng)
        if kind == "invented":  # another caption's last phrase, such as "on a red table"
            other = self.sentences[rng.integers(len(self.sentences))]
            start = max((i for i, word in enumerate(other) if words[word] in PREPOSITIONS), default=0)
            named = [word for word in other[start:] if self.is_content[word]]
            is_false = start and named and self._false(np.array(named), said).all()
            return (count, count, other[start:]) if is_false else None
        if kind == "repeated":
            end = int(rng.integers(1, count + 1))
            return end, end, ids[:end][-rng.integers(1, LONGEST_REPEAT + 1) :]
        possible = self.is_content[ids] if kind == "dropped" else [words[word] in DANGLING for word in ids]
        if (place := _draw(np.array(possible) * (np.arange(count) > 1), rng)) is None:
            return None
        return (place, place + 1, []) if kind == "dropped" else (place + 1, count, [])

    def _wrong(self, ids: np.ndarray, said: np.ndarray, rng: np.random.Generator) -> Change | None:
        """A word gives way to a contrast: another object, colour, count, action or place."""
        relations = self.relations
        weights = self.checkable[ids] * np.where(said[ids] > 1, 1, 0.3) * relations.rate[ids] ** 0.15
        weights *= relations.closeness[ids, :6].mean(1) ** 4  # words of a tight set, as colours are
        if (place := _draw(weights, rng)) is None:
            return None
        others = relations.neighbours[ids[place]]
        weights = self.checkable[others] * relations.rate[others] ** 0.3 / (np.arange(NEIGHBOURS) + 3) ** 1.4
        choice = _draw(weights * self._false(others, said), rng)
        return None if choice is None else (place, place + 1, [int(others[choice])])

    def _false(self, words: np.ndarray, said: np.ndarray) -> np.ndarray:
        """Which of `words` no reference uses, nor anything like them."""
        used = np.flatnonzero(said)
        likely = said > 0
        likely[self.relations.partners[used][self.relations.overlap[used] > CONTRAST]] = True
        akin = (said[self.relations.partners[words]] > 0) & (self.relations.overlap[words] > CONTRAST)
        return ~likely[words] & ~akin.any(1)


def _draw(weights: np.ndarray, rng: np.random.Generator) -> int | None:
    total = weights.sum(dtype=float)
    return int(rng.choice(len(weights), p=weights.astype(float) / total)) if total > 0 else None
