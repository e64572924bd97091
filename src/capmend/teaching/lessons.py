"""What was learnt from taught images, for people to read."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from capmend.support.messages import plural
from capmend.teaching.glossary import FEWEST_IMAGES, Name
from capmend.teaching.taught import Taught
from capmend.teaching.wording import phrase, plurals
from capmend.text.parsing import parse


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

    @classmethod
    def of(cls, name: Name, note: str = "") -> "Lesson":
        singular = tuple(old for old, new in name.replaces.items() if new == name.spelling)
        return cls(
            word=name.spelling,
            learnt=True,
            note=note,
            individual=name.individual,
            replaces=singular[:1] if name.individual else singular,
            images=len(name.examples),
            counter_examples=len(name.counters),
        )

    def __str__(self) -> str:
        if not self.learnt:
            return f'did not learn "{self.word}": {self.note}'
        meaning = f"the name of one {self.replaces[0]}" if self.individual else f'for "{self.replaces[0]}"'
        counters = f" and {self.counter_examples:,} against" * bool(self.counter_examples)
        return f'learnt "{self.word}", {meaning}, from {plural(self.images, "image")}{counters}: {self.note}'


def lessons(taught: Taught, keys: Collection[str]) -> list[Lesson]:
    """What became of the names and the new nouns of the images with these content keys."""
    memory = taught.memory
    shown = [memory.entries[key] for key in keys]
    denied = {phrase(word) for entry in shown for word in entry.denied}
    learnt = [
        Lesson.of(name, taught.looks[name].reach)
        for name in memory.glossary
        if name.words in denied or any(key in keys for key in name.examples)
    ]
    refused = {word: why for word, why in memory.refused.items() if any(e.has(phrase(word)) for e in shown)}
    decided = (*map(phrase, memory.refused), *memory.declared, *(name.words for name in memory.glossary))
    new = taught.unknown.difference(form for words in decided for w in words for form in (w, *plurals(w)))
    texts = (text for entry in shown if not new.isdisjoint(entry.uses) for text in entry.captions)
    nouns = Counter(t.word for text in texts for t in parse(text).tokens if t.word in new and t.tagged("NN"))
    for noun, _ in nouns.most_common():
        refused[noun] = "it does not regularly take the place of one of the model's words"
        if (count := len(taught.users[noun])) < FEWEST_IMAGES:
            refused[noun] = f"a word for a kind needs {FEWEST_IMAGES} images, and it is in {count}"
    return learnt + [Lesson(word=word, learnt=False, note=why) for word, why in refused.items()]
