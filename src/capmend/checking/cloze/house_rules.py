"""House rules in careful editing: what they protect, what they forbid, and taking banned words out."""

from dataclasses import dataclass

import numpy as np

from capmend.checking.cloze.proposals import CONNECTORS
from capmend.checking.cloze.reading import WIDEST_GAP, Reader, Reading
from capmend.checking.cloze.relations import SYNONYM
from capmend.checking.cloze.sentence import Change
from capmend.results import Rules
from capmend.text.tokenizer import tokenize

READS_ON = -0.7  # the log-probability of a join from which words can simply be left out


@dataclass(frozen=True)
class HouseRules:
    banned: list[list[str]]
    wanted: frozenset[str]  # the words of the prefix and of required phrases
    max_chars: float

    @classmethod
    def of(cls, rules: Rules | None) -> "HouseRules":
        rules = rules or Rules()
        wanted = frozenset(word for phrase in (*rules.required, rules.prefix) for word in tokenize(phrase))
        return cls(
            [words for words in map(tokenize, rules.banned) if words], wanted, rules.max_chars or np.inf
        )

    def breaches(self, tokens: list[str]) -> list[tuple[int, int]]:
        return [
            (i, i + len(phrase))
            for phrase in self.banned
            for i in range(len(tokens))
            if tokens[i : i + len(phrase)] == phrase
        ]

    def breaches_after(self, tokens: list[str], change: Change) -> int:
        return len(self.breaches([*tokens[: change.first], *change.tokens, *tokens[change.last :]]))

    def remedy(self, reader: Reader, reading: Reading) -> Change | None:
        """A change that removes a banned phrase: a synonym if one fits, else a cut that leaves a sentence."""
        tokens = reading.sentence.tokens
        found = self.breaches(tokens)
        for first, last in found:
            changes = [*_synonyms(reader, reading, first, last), *_cuts(reading, first, last)]
            if mending := [change for change in changes if self.breaches_after(tokens, change) < len(found)]:
                return mending[0]
        return None


def _synonyms(reader: Reader, reading: Reading, first: int, last: int) -> list[Change]:
    if last - first > 1 or first not in reading.places:
        return []
    row = int(np.searchsorted(reading.places, first))
    word, seeing = reading.ids[row], reading.seeing[row]
    partners = reader.relations.partners[word][reader.relations.overlap[word] >= SYNONYM]
    fitting = [other for other in partners if reader.writable[other] and seeing[other] > np.log(0.01)]
    return [
        Change(first, last, (reader.vocabulary.words[i],)) for i in sorted(fitting, key=lambda i: -seeing[i])
    ]


def _cuts(reading: Reading, first: int, last: int) -> list[Change]:
    """The phrase alone, or with the connector and the words that lead up to it."""
    sentence = reading.sentence
    starts = [first]
    for start in range(first - 1, 1, -1):
        if sentence.fixed[start] or not sentence.unbroken(start, last):
            break
        if sentence.tokens[start] in CONNECTORS:
            starts.append(start)
    return [
        Change(start, last)
        for start in starts
        if last - start <= min(WIDEST_GAP, len(sentence) - 1) and reading.join(start, last) > READS_ON
    ]
