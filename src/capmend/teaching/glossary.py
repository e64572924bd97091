"""All of the user's words: names of individuals, words for kinds, and what could not be learnt."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

from capmend.teaching.entries import TaughtImage
from capmend.teaching.individuals import find_individuals, unnamed
from capmend.teaching.names import Name, learn_words
from capmend.text.tokenizer import tokenize


@dataclass(frozen=True)
class Glossary:
    names: list[Name]
    plain: list[TaughtImage]  # the entries, with the model's word in place of each individual's name
    refused: dict[str, str]  # a would-be name, and why it was not learnt


def learn(entries: Sequence[TaughtImage], known: Container[str]) -> Glossary:
    """Individuals come first, so that "named" and "our" are never taken for words of the user's own."""
    names, refused = find_individuals(entries, known)
    shown = defaultdict(list)
    for name in names:
        for i in name.examples:
            shown[i].append(name)
    plain = [unnamed(entry, shown[i]) if i in shown else entry for i, entry in enumerate(entries)]
    unclear = {word for spelling in refused for word in tokenize(spelling)}
    settled = {word for name in names for word in name.words}
    names += [
        name
        for name in learn_words(plain, known)
        if settled.isdisjoint(name.words) and (name.proper or unclear.isdisjoint(name.words))
    ]
    names = [_countered(name, entries, plain) for name in names]
    learnt = {word for name in names if name.replaces for word in name.words}
    refused = {spelling: why for spelling, why in refused.items() if learnt.isdisjoint(tokenize(spelling))}
    return Glossary([name for name in names if name.examples], plain, refused)


def _countered(name: Name, entries: Sequence[TaughtImage], plain: Sequence[TaughtImage]) -> Name:
    """Counter-examples are the images marked so and, for an individual, any taught other of its kind."""
    counters = {i for i, entry in enumerate(entries) if name.words in entry.denied_words}
    examples = [i for i in name.examples if i not in counters]
    if name.individual:
        nouns = {old[-1] for old in name.replaces}
        counters |= {i for i, entry in enumerate(plain) if not nouns.isdisjoint(entry.uses)} - set(examples)
    return replace(name, examples=examples, counters=sorted(counters))
