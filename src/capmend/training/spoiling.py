"""Sound captions with faults planted in them, from which an editor learns what to keep and what to mend."""

from collections.abc import Mapping, Sequence

import numpy as np

from capmend.checking.cloze.relations import Relations
from capmend.checking.cloze.sentence import Sentence
from capmend.recall.lexicon import content_words
from capmend.text.english import article
from capmend.text.vocabulary import UNK, Vocabulary
from capmend.training.careful.cloze import Corpus
from capmend.training.examples import Examples
from capmend.training.faults import NAME, Kind, Planter

# Each kind's share, set by hand. An editor that cannot see the image gets the faults that words alone show.
SEEN: Mapping[Kind, float] = {
    "wrong": 0.8,
    "invented": 0.08,
    "repeated": 0.06,
    "dropped": 0.03,
    "dangling": 0.03,
}
UNSEEN: Mapping[Kind, float] = {"repeated": 0.5, "dropped": 0.25, "dangling": 0.25}


class Spoiler:
    def __init__(self, examples: Examples, vocabulary: Vocabulary, rng: np.random.Generator) -> None:
        corpus = Corpus.of(examples, vocabulary)
        self.vocabulary = vocabulary
        self.relations = Relations.learn(vocabulary, corpus.flat(), corpus.pairs(vocabulary))
        self.is_content = np.isin(np.arange(len(vocabulary)), vocabulary.encode(content_words(vocabulary)))
        self.writable = self.is_content & np.array([word.isalpha() for word in vocabulary.words])
        self.planter = Planter(self, corpus.flat(), rng)

    def spoil(
        self,
        caption: Sequence[int],
        references: Sequence[Sequence[int]],
        kinds: Mapping[Kind, float],
        faults: float,
        rng: np.random.Generator,
    ) -> list[int]:
        """With `faults` faults on average, and sometimes none. `references` say what is true of the image."""
        self.planter.rng, ids = rng, list(caption)
        for kind in rng.choice(list(kinds), rng.poisson(faults), p=list(kinds.values())).tolist():
            text = " ".join(NAME if word == UNK else self.vocabulary.words[word] for word in ids)
            sentence = Sentence.of(text, self.vocabulary)
            if sentence.words and (change := self.planter.plant(kind, sentence, references)):
                before = sentence.tokens[: change.first]
                if change.tokens and before[-1:] in (["a"], ["an"]):  # or the article would betray the fault
                    before[-1] = article(change.tokens[0])
                ids = self.vocabulary.encode([*before, *change.tokens, *sentence.tokens[change.last :]])
        return ids
