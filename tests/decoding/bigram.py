"""A decoder whose next word depends on the last one alone, so that a test can say what is likely."""

import torch

from capmend.models.context import Context
from capmend.text.vocabulary import Vocabulary


class Bigram:
    """Offers only `start` and `step`. `table` is (images, V, V) log-probabilities."""

    def __init__(self, table):
        self.table, self.read = table, []

    @classmethod
    def of(cls, *images):
        """From {word: {next word: probability}} for each image. Any other pair has 1e-6."""
        vocabulary = Vocabulary(w for moves in images for a, row in moves.items() for w in [a, *row])
        table = torch.full((len(images), len(vocabulary), len(vocabulary)), 1e-6)
        for image, moves in enumerate(images):
            for last, row in moves.items():
                for word, chance in row.items():
                    table[image, vocabulary.words.index(last), vocabulary.words.index(word)] = chance
        return cls(table.log()), vocabulary

    @property
    def context(self):
        count = len(self.table)
        return Context(
            torch.zeros(count, 1), torch.zeros(count, 1, 1), torch.ones(count, 1, dtype=torch.bool)
        )

    def start(self, context):
        return self.table, [torch.arange(len(self.table))]

    def step(self, encoded, state, tokens):
        self.read.append(tokens.tolist())
        image = torch.arange(len(encoded)).repeat_interleave(len(tokens) // len(encoded))
        assert torch.equal(encoded[image], self.table[state[0]]), "a state is out of step with its image"
        return encoded[image, tokens], state, {}
