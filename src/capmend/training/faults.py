"""Sound captions with faults planted in them, from which an editor learns what to keep and what to mend.

Every word that is planted comes from the collection itself.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from capmend.checking.cloze.relations import NEIGHBOURS, Relations
from capmend.checking.cloze.sentence import Sentence
from capmend.recall.lexicon import content_words
from capmend.text.english import ARTICLES, CONJUNCTIONS, DANGLING, FUNCTION_WORDS, PREPOSITIONS, article
from capmend.text.vocabulary import UNK, Vocabulary
from capmend.training.careful.cloze import Corpus
from capmend.training.examples import Examples

Kind = Literal["wrong", "invented", "repeated", "dropped", "dangling"]

# Each kind's share, set by hand. An editor that cannot see the image gets the faults that words alone show.
SEEN: Mapping[Kind, float] = {
    "wrong": 0.8,
    "invented": 0.08,
    "repeated": 0.06,
    "dropped": 0.03,
    "dangling": 0.03,
}
UNSEEN: Mapping[Kind, float] = {"repeated": 0.5, "dropped": 0.25, "dangling": 0.25}
CONNECTORS = PREPOSITIONS | CONJUNCTIONS
LONGEST_INVENTION = 6  # words
CONTRAST = 0.15  # two words that overlap more than this may both be true of an image
# How often each form of a fault is drawn, set by hand so that an editor meets them all.
STUTTER, ECHO = 0.25, 0.5  # cumulative; the rest name a thing again
EVEN, SUBJECT, HEAD_ONLY, AT_THE_END, INSIDE = 0.5, 0.2, 0.7, 0.3, 0.35
NAME = "Quillon"  # stands for any word outside the vocabulary

T = TypeVar("T")


class Change(NamedTuple):
    """Words `first` to `last`, not including `last`, become `tokens`."""

    first: int
    last: int
    tokens: tuple[str, ...] = ()


class Planter:
    """Each kind's method gives a change, or None if the sentence offers no place for that fault."""

    def __init__(self, examples: Examples, vocabulary: Vocabulary, rng: np.random.Generator) -> None:
        corpus = Corpus.of(examples, vocabulary)
        self.vocabulary, self.rng, sentences = vocabulary, rng, corpus.flat()
        self.relations = Relations.learn(vocabulary, sentences, corpus.pairs(vocabulary))
        self.is_content = np.isin(np.arange(len(vocabulary)), vocabulary.encode(content_words(vocabulary)))
        writable = self.is_content & np.array([word.isalpha() for word in vocabulary.words])
        drawn = (vocabulary.decode(sentences[i]) for i in rng.permutation(len(sentences))[:5000])
        self.phrases = [tuple(tokens[a:b]) for tokens in drawn for a, b in _phrases(tokens)]
        # Words that captions of one image agree on are those that an image can prove wrong.
        agreement = self.relations.agreement
        typical = np.average(agreement, weights=self.relations.rate * self.is_content + 1e-12)
        self.checkable = np.minimum((agreement + 1e-3) / (0.6 * typical + 1e-3), 1) ** 2 * writable

    def spoil(
        self,
        caption: Sequence[int],
        references: Sequence[Sequence[int]],
        kinds: Mapping[Kind, float],
        faults: float,
        rng: np.random.Generator,
    ) -> list[int]:
        """With `faults` faults on average, and sometimes none. `references` say what is true of the image."""
        self.rng, ids = rng, list(caption)
        for kind in rng.choice(list(kinds), rng.poisson(faults), p=list(kinds.values())).tolist():
            text = " ".join(NAME if word == UNK else self.vocabulary.words[word] for word in ids)
            sentence = Sentence.of(text, self.vocabulary)
            if sentence.words and (change := self.plant(kind, sentence, references)):
                before = sentence.tokens[: change.first]
                if change.tokens and before[-1:] in (["a"], ["an"]):  # or the article would betray the fault
                    before[-1] = article(change.tokens[0])
                ids = self.vocabulary.encode([*before, *change.tokens, *sentence.tokens[change.last :]])
        return ids

    def plant(self, kind: Kind, sentence: Sentence, references: Sequence[Sequence[int]]) -> Change | None:
        """`references` are all the captions of the sentence's image, whose words may be true of it."""
        said = np.bincount([word for ids in references for word in set(ids)], minlength=len(self.checkable))
        planters: dict[Kind, Callable[[], Change | None]] = {
            "wrong": lambda: self.wrong(sentence, said),
            "invented": lambda: self.invented(sentence, said),
            "repeated": lambda: self.repeated(sentence),
            "dropped": lambda: self.dropped(sentence),
            "dangling": lambda: self.dangling(sentence),
        }
        return planters[kind]()

    def wrong(self, sentence: Sentence, said: np.ndarray) -> Change | None:
        """A word gives way to a contrast: another object, colour, count, action or place."""
        ids, relations = np.array(sentence.ids), self.relations
        weights = self.checkable[ids] * np.where(said[ids] > 1, 1, 0.3) * relations.rate[ids] ** 0.15
        weights *= relations.closeness[ids, :6].mean(1) ** 4  # words of a tight set, as colours are
        place = self._draw(weights * ~np.array(sentence.fixed))
        if place is None:
            return None
        others = relations.neighbours[ids[place]]
        weights = self.checkable[others] * relations.rate[others] ** 0.3 / (np.arange(NEIGHBOURS) + 3) ** 1.4
        choice = self._draw(weights * self._false(others, said))
        if choice is None:
            return None
        return Change(place, place + 1, (self.vocabulary.words[others[choice]],))

    def invented(self, sentence: Sentence, said: np.ndarray) -> Change | None:
        """A phrase of another image's caption."""
        for _ in range(8 if self.phrases else 0):
            phrase = self._pick(self.phrases)
            ids = np.array([i for i in self.vocabulary.encode(phrase) if self.is_content[i]], int)
            if len(ids) and self._false(ids, said).all() and self.checkable[ids[-1]] > self.rng.random():
                place = self._joint(sentence, 0)
                return Change(place, place, phrase)
        return None

    def repeated(self, sentence: Sentence) -> Change | None:
        """A stutter, a phrase said again, or a thing named again: "on a table with a table"."""
        tokens, way = sentence.tokens, self.rng.random()
        phrases = _phrases(tokens)
        if way < STUTTER or not (phrases and self.phrases):
            last = int(self.rng.integers(1, len(tokens) + 1))
            return Change(last, last, tuple(tokens[max(last - int(self.rng.integers(1, 5)), 0) : last]))
        first, last = phrases[-1] if self.rng.random() < EVEN else self._pick(phrases)
        place = self._joint(sentence, last)
        if way < ECHO:
            return Change(place, place, tuple(tokens[first:last]))
        if self.rng.random() < SUBJECT:  # the subject
            first, last = -1, next((i for i in range(2, len(tokens)) if _ends_a_phrase(tokens[i])), 2)
        thing = [token for token in tokens[first + 1 : last] if token not in FUNCTION_WORDS]
        thing = thing[-1:] if self.rng.random() < HEAD_ONLY else thing
        opening = [token for token in self._pick(self.phrases)[:3] if token in CONNECTORS | ARTICLES]
        return Change(place, place, (*opening, *thing)) if thing else None

    def dropped(self, sentence: Sentence) -> Change | None:
        ends = [
            last
            for _, last in _phrases(sentence.tokens)
            if last < len(sentence.words) or self.rng.random() < AT_THE_END
        ]
        last = self._pick(ends) if ends else 0
        return Change(last - 1, last) if last and not sentence.fixed[last - 1] else None

    def dangling(self, sentence: Sentence) -> Change | None:
        """The sentence stops short, or starts on a phrase that it never finishes."""
        count = len(sentence.words)
        cuts = [i + 1 for i in range(2, count - 1) if sentence.tokens[i] in DANGLING | PREPOSITIONS]
        if cuts and self.rng.random() < EVEN:
            return Change(self._pick(cuts), count)
        phrase = self._pick(self.phrases) if self.phrases else ("and",)
        opening = next((phrase[:i] for i, token in enumerate(phrase) if token not in FUNCTION_WORDS), phrase)
        return Change(count, count, opening[: int(self.rng.integers(1, 4))])

    def _false(self, words: np.ndarray, said: np.ndarray) -> np.ndarray:
        """Which of `words` no reference uses, nor anything like them."""
        used = np.flatnonzero(said)
        likely = said > 0
        likely[self.relations.partners[used][self.relations.overlap[used] > CONTRAST]] = True
        akin = (said[self.relations.partners[words]] > 0) & (self.relations.overlap[words] > CONTRAST)
        return ~likely[words] & ~akin.any(1)

    def _joint(self, sentence: Sentence, earliest: int) -> int:
        """Where a phrase can go: mostly the end, or else after another phrase."""
        inner = [last for _, last in _phrases(sentence.tokens) if last >= earliest]
        return self._pick(inner) if inner and self.rng.random() < INSIDE else len(sentence.words)

    def _draw(self, weights: np.ndarray) -> int | None:
        total = weights.sum(dtype=float)
        return int(self.rng.choice(len(weights), p=weights.astype(float) / total)) if total > 0 else None

    def _pick(self, choices: Sequence[T]) -> T:
        return choices[int(self.rng.integers(len(choices)))]


def _phrases(tokens: Sequence[str]) -> list[tuple[int, int]]:
    """Spans such as "on a red table": connectors and an article, then content words up to a function word."""
    spans = []
    for first in range(1, len(tokens)):
        if tokens[first] in CONNECTORS and tokens[first - 1] not in CONNECTORS:
            rest = range(first, len(tokens))
            named = next((i for i in rest if tokens[i] not in FUNCTION_WORDS), len(tokens))
            last = next((i for i in rest if i > named and _ends_a_phrase(tokens[i])), len(tokens))
            whole = tokens[named - 1] in ARTICLES or tokens[first] in PREPOSITIONS
            if whole and named < last <= first + LONGEST_INVENTION:
                spans.append((first, last))
    return spans


def _ends_a_phrase(token: str) -> bool:
    return token in FUNCTION_WORDS or token.endswith("ing")
