"""One split of a collection, encoded and tokenized."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from capmend.errors import CapmendError
from capmend.text.tokenizer import tokenize
from capmend.text.vocabulary import Vocabulary
from capmend.vision.features import Features
from capmend.vision.store import FeatureStore


@dataclass(frozen=True)
class Example:
    name: str
    key: str  # the image's content, under which the store holds its features
    captions: tuple[str, ...]  # as typed; at least one, and each has a word
    image_id: int | str | None = None


class Examples:
    """Features stay in the store and are read a batch at a time."""

    def __init__(self, store: FeatureStore, entries: Iterable[Example]) -> None:
        self.store = store
        self.entries = list(entries)
        self.names = [entry.name for entry in self.entries]
        self.keys = [entry.key for entry in self.entries]
        self.captions = [list(entry.captions) for entry in self.entries]

    def __len__(self) -> int:
        return len(self.entries)

    def subset(self, indices: Iterable[int]) -> "Examples":
        return Examples(self.store, (self.entries[i] for i in indices))

    @cached_property
    def tokens(self) -> list[list[list[str]]]:
        """Image → captions → words."""
        return [[tokenize(caption) for caption in captions] for captions in self.captions]

    @property
    def captions_each(self) -> float:
        return sum(map(len, self.captions)) / len(self)

    def references(self, vocabulary: Vocabulary, max_words: int | None = None) -> list[list[list[int]]]:
        """Image → captions → ids."""
        return [[vocabulary.encode(words[:max_words]) for words in captions] for captions in self.tokens]

    def features(self, indices: Iterable[int] | None = None) -> list[Features]:
        return list(self.stream(indices))

    def stream(self, indices: Iterable[int] | None = None) -> Iterator[Features]:
        for i in range(len(self)) if indices is None else indices:
            features = self.store.get(self.keys[i])
            if features is None:
                raise CapmendError(f"the feature store {self.store.folder} no longer holds {self.names[i]}")
            yield features
