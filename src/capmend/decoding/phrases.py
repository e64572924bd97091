"""Words and phrases as users type them in house rules, and as they come out in the final text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from capmend.text.tokenizer import detokenize, tokenize

Phrase = tuple[str, ...]


@dataclass(frozen=True)
class Writer:
    """Words to text, with the prefix and the required phrases as the user typed them."""

    prefix: str
    typed: dict[Phrase, str]
    unknown: frozenset[str]
    cased: Mapping[str, str]  # {"iphone": "iPhone"}

    def __call__(self, words: Sequence[str]) -> str:
        words = list(words)
        for phrase, typed in sorted(self.typed.items(), key=lambda item: -len(item[0])):
            if (at := find(phrase, folded(words))) is not None and typed != bare(phrase):
                words[at : at + len(phrase)] = [typed]
        words = [self.cased.get(word, word) for word in words]
        first = words[0].split(" ")[0] if words else ""
        # A capital would spoil "iPhone", or a trigger word such as "ohwx".
        return self.join(words, capital=first == first.lower() and first not in self.unknown)

    def join(self, words: Sequence[str], *, capital: bool = True, full_stop: bool = True) -> str:
        if self.prefix[-1:].isalnum():  # the words go on from the prefix: "Anna" and "'s dog"
            return self.prefix + detokenize(["x", *words], capital=False, full_stop=full_stop)[1:]
        new_sentence = not self.prefix.strip() or self.prefix.rstrip(" ")[-1] in ".!?\n"
        space = " " if self.prefix[-1:].strip() else ""
        return self.prefix + space + detokenize(words, capital=capital and new_sentence, full_stop=full_stop)


def bare(words: Sequence[str]) -> str:
    return detokenize(words, capital=False, full_stop=False)


def tidy(text: str) -> str:
    return " ".join(text.split()).strip(" ,;")


def folded(words: Sequence[str]) -> Phrase:
    """ "a" and "an" are one word here, since the next word decides which is written."""
    return tuple("a" if word == "an" else word for word in words)


def _parts(words: Phrase) -> Phrase:
    return folded([part for word in words for part in re.split(r"(?<=\w)[-/](?=\w)", word)])


def spellings(text: str) -> set[Phrase]:
    """To ban "ice-cream" is also to ban "ice cream"."""
    words = folded(tokenize(text))
    return {words, _parts(words)} - {()}


def banned_in(words: Phrase, banned: dict[Phrase, str]) -> str | None:
    """What is banned among these words or their parts: "dog" is in "dog-walker"."""
    parts = _parts(words)
    runs = (parts[start:stop] for stop in range(len(parts) + 1) for start in range(stop))
    return next((banned[run] for run in runs if run in banned), None)


def find(phrase: Phrase, words: Phrase) -> int | None:
    return next((at for at in range(len(words)) if words[at : at + len(phrase)] == phrase), None)
