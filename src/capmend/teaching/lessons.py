"""What was learnt from taught images, for people to read."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass

from capmend.teaching.entries import TaughtImage
from capmend.teaching.likeness import FEW_STRANGERS
from capmend.teaching.names import FEWEST_IMAGES, Name
from capmend.teaching.taught import Taught
from capmend.text.parsing import parse
from capmend.text.tokenizer import tokenize


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """A name or a new word. `note` says where it will be used or, if it was not learnt, why."""

    word: str
    learnt: bool
    note: str
    individual: bool = False
    replaces: tuple[str, ...] = ()
    images: int = 0
    counter_examples: int = 0

    def __str__(self) -> str:
        if not self.learnt:
            return f'did not learn "{self.word}": {self.note}'
        meaning = f"the name of one {self.replaces[0]}" if self.individual else f'for "{self.replaces[0]}"'
        counters = f" and {self.counter_examples:,} against" * bool(self.counter_examples)
        images = f"{self.images:,} image{'s' * (self.images != 1)}{counters}"
        return f'learnt "{self.word}", {meaning}, from {images}: {self.note}'


def lessons(taught: Taught, keys: Container[str] | None = None) -> list[Lesson]:
    """With `keys`, only those that these images bear on. Individuals come first, then the best shown."""
    chosen = {i for i, entry in enumerate(taught.entries) if keys is None or entry.key in keys}
    denied = {words for i in chosen for words in taught.entries[i].denied_words}
    names = [n for n in taught.names if n.replaces and (n.words in denied or chosen.intersection(n.examples))]
    names.sort(key=lambda name: (name.individual, len(name.examples)), reverse=True)
    shown = [taught.entries[i] for i in sorted(chosen)]
    refused = {name: why for name, why in taught.glossary.refused.items() if any(e.has(name) for e in shown)}
    refused |= _new_nouns(taught, [taught.glossary.plain[i] for i in sorted(chosen)])
    return [
        *(_lesson(taught, name) for name in names),
        *(Lesson(word=word, learnt=False, note=why) for word, why in refused.items()),
    ]


def _new_nouns(taught: Taught, entries: Sequence[TaughtImage]) -> dict[str, str]:
    """The nouns that the model lacks and still has no place for, commonest first, each with the reason."""
    told = [*taught.glossary.refused, *(name.spelling for name in taught.names if name.replaces)]
    new = taught.unknown.difference(*map(tokenize, told))
    nouns = dict.fromkeys(
        token.word
        for entry in entries
        for text, tokens in zip(entry.captions, entry.tokens, strict=True)
        if not new.isdisjoint(tokens)
        for token in parse(text).tokens
        if token.word in new and token.tagged("NN")
    )
    counts = Counter({noun: len(taught.users[noun]) for noun in nouns})
    return {
        noun: f"a word for a kind needs {FEWEST_IMAGES} images, and it is in {count}"
        if count < FEWEST_IMAGES
        else "it does not keep standing where the model writes another word"
        for noun, count in counts.most_common()
    }


def _lesson(taught: Taught, name: Name) -> Lesson:
    replaces = sorted(name.replaces, key=name.replaces.__getitem__, reverse=True)
    return Lesson(
        word=name.spelling,
        learnt=True,
        note=_reach(taught, name),
        individual=name.individual,
        replaces=tuple(map(" ".join, replaces[:1] if name.individual else replaces)),
        images=len(name.examples),
        counter_examples=len(name.counters),
    )


def _reach(taught: Taught, name: Name) -> str:
    if not name.individual:
        return "used for every one" if name.everywhere else "used for similar images"
    portrait = taught.portrait(name)
    if portrait.own is not None and portrait.own < portrait.bar:
        return "but they are no more alike than strangers are, so few new images will get it"
    if portrait.strangers < FEW_STRANGERS and not name.counters:
        return "the model knows few others of its kind, so add some as counter-examples"
    return "used only on a strong likeness"
