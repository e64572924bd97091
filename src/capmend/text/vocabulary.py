"""Words and their ids."""

from collections import Counter
from collections.abc import Iterable, Sequence

PAD, START, END, UNK = range(4)
SPECIALS = ("<pad>", "<start>", "<end>", "<unk>")


class Vocabulary:
    """The four specials, then the words. A word's id never changes as the vocabulary grows."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = list(dict.fromkeys([*SPECIALS, *words]))
        self.ids = {word: i for i, word in enumerate(self.words) if i >= len(SPECIALS)}

    @classmethod
    def count(cls, captions: Iterable[Sequence[str]], min_count: int) -> "Vocabulary":
        """The words seen at least `min_count` times, commonest first."""
        counts = Counter(word for caption in captions for word in caption)
        kept = (word for word, count in counts.items() if count >= min_count)
        return cls(sorted(kept, key=lambda word: (-counts[word], word)))

    def grown(self, words: Iterable[str]) -> "Vocabulary":
        return Vocabulary([*self.words, *words])

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self.ids.get(word, UNK) for word in words]

    def decode(self, ids: Iterable[int]) -> list[str]:
        return [self.words[i] for i in ids if i >= UNK]

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: object) -> bool:
        return word in self.ids
