"""House rules on finished text. Search, editing and teaching all take their meaning from here."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from capmend.results import Rules
from capmend.text.concreteness import concreteness
from capmend.text.english import FUNCTION_WORDS
from capmend.text.spans import Span, find_words
from capmend.text.tokenizer import tokenize

Words = tuple[str, ...]


@dataclass(frozen=True)
class Breach:
    rule: Literal["banned", "required", "prefix", "max_chars"]
    phrase: str  # as the rule has it
    span: Span | None = None  # of a banned phrase

    def __str__(self) -> str:
        return {
            "banned": f'it has the banned "{self.phrase}"',
            "required": f'it lacks "{self.phrase}"',
            "prefix": f'it does not start with "{self.phrase}"',
            "max_chars": f"it is over {self.phrase} characters",
        }[self.rule]


def breaches(rules: Rules | None, text: str) -> list[Breach]:
    if rules is None:
        return []
    found = list(_banned(rules.banned, text))
    words = folded(tokenize(text))
    for phrase in rules.required:
        wanted = folded(tokenize(phrase))
        if (find(wanted, words) is None) if wanted else (phrase not in text):
            found.append(Breach("required", phrase))
    if not text.startswith(rules.prefix):
        found.append(Breach("prefix", rules.prefix))
    if rules.max_chars is not None and len(text) > rules.max_chars:
        found.append(Breach("max_chars", str(rules.max_chars)))
    return found


def keeps(rules: Rules | None, text: str) -> bool:
    return not breaches(rules, text)


def prefixed(prefix: str, text: str) -> str:
    """`text` behind `prefix`. In the prefix's own sentence, a common first word loses its capital."""
    if text.startswith(prefix):
        return text
    text = text.lstrip()
    first = next(iter(tokenize(text)), "")
    common = first != "i" and (first in FUNCTION_WORDS or concreteness(first, first.removesuffix("s")))
    if prefix.rstrip(" ")[-1:] not in ".!?\n" and common and text.startswith(first.capitalize()):
        text = text[0].lower() + text[1:]
    return prefix + ("" if prefix[-1].isspace() else " ") + text


def folded(words: Sequence[str]) -> Words:
    """ "a" and "an" are one word here, since the next word decides which is written."""
    return tuple("a" if word == "an" else word for word in words)


def _parts(words: Sequence[str]) -> Words:
    return folded([part for word in words for part in re.split(r"(?<=\w)[-/](?=\w)", word)])


def banned_forms(text: str) -> set[Words]:
    """To ban "ice-cream" is also to ban "ice cream"."""
    words = folded(tokenize(text))
    return {words, _parts(words)} - {()}


def banned_in(words: Words, banned: Mapping[Words, str]) -> str | None:
    """What is banned among these words or their parts: "dog" is in "dog-walker"."""
    return next((banned[phrase] for phrase in banned if find(phrase, _parts(words)) is not None), None)


def find(phrase: Words, words: Words) -> int | None:
    return next(_places(phrase, words), None)


def _places(phrase: Words, words: Words) -> Iterator[int]:
    return (at for at in range(len(words)) if words[at : at + len(phrase)] == phrase)


def _banned(banned: Sequence[str], text: str) -> Iterator[Breach]:
    owners = [(part, word) for word in find_words(text) for part in _parts([word.token])] if banned else []
    parts = tuple(part for part, _ in owners)
    for typed in banned:
        if phrase := _parts(tokenize(typed)):
            for at in _places(phrase, parts):
                yield Breach("banned", typed, (owners[at][1].start, owners[at + len(phrase) - 1][1].end))
