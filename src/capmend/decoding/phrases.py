"""Words and phrases as users type them in house rules, and as they come out in the final text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from capmend.text.rules import find, folded
from capmend.text.tokenizer import detokenize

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
            plain = detokenize(phrase, capital=False, full_stop=False)
            if (at := find(phrase, folded(words))) is not None and typed != plain:
                words[at : at + len(phrase)] = [typed]
        words = [self.cased.get(word, word) for word in words]
        first = words[0].split(" ")[0] if words else ""
        # A capital would spoil "iPhone", or a trigger word such as "ohwx".
        capital = first == first.lower() and first not in self.unknown
        if self.prefix[-1:].isalnum():  # the words go on from the prefix: "Anna" and "'s dog"
            return self.prefix + detokenize(["x", *words], capital=False)[1:]
        new_sentence = not self.prefix.strip() or self.prefix.rstrip(" ")[-1] in ".!?\n"
        space = " " if self.prefix[-1:].strip() else ""
        return self.prefix + space + detokenize(words, capital=capital and new_sentence)


def tidy(text: str) -> str:
    return " ".join(text.split()).strip(" ,;")
