"""House rules on finished text. Search, editing and teaching all take their meaning from here."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from capmend.errors import CapmendError
from capmend.results import Rules
from capmend.text.concreteness import concreteness
from capmend.text.english import FUNCTION_WORDS, PREPOSITIONS, word_set
from capmend.text.inflection import inflections
from capmend.text.neutral import gendered
from capmend.text.phrasing import as_phrase
from capmend.text.spans import Span, find_words
from capmend.text.tokenizer import tokenize

Words = tuple[str, ...]
_PAUSE = re.compile(r"(?<=[,;:.!?])\s")
MAX_REQUIRED = 8  # more would not fit in a sentence
UNMET = "no true, whole caption keeps the rules"
PRESENTING = word_set("shows showing depicts depicting features featuring see")


@dataclass(frozen=True)
class Breach:
    rule: Literal["banned", "required", "prefix", "max_chars", "neutral"]
    phrase: str  # as the rule has it; for "neutral", as the text has it
    span: Span | None = None  # of a banned or gendered phrase

    def __str__(self) -> str:
        return {
            "banned": f'it has the banned "{self.phrase}"',
            "required": f'it lacks "{self.phrase}"',
            "prefix": f'it does not start with "{self.phrase}"',
            "max_chars": f"it is over {self.phrase} characters",
            "neutral": f'it has the gendered "{self.phrase}"',
        }[self.rule]


def refuse_impossible(rules: Rules) -> None:
    banned = {phrase: text for text in rules.banned for phrase in banned_forms(text)}
    required = {text.strip().lower() for text in rules.required} - {""}
    if len(required) > MAX_REQUIRED:
        raise CapmendError(f"At most {MAX_REQUIRED} words or phrases can be required, not {len(required)}.")
    if clash := banned_in(folded(tokenize(rules.prefix)), banned):
        raise CapmendError(f"The prefix {rules.prefix!r} contains the banned {clash!r}.")
    for text in rules.required:
        if clash := banned_in(folded(tokenize(text)), banned):
            raise CapmendError(f"{text!r} is required, but {clash!r} is banned.")
    own = [text for text in required if not any(text in other for other in required - {text})]
    words = " ".join(text for text in own if not _says(rules.prefix, text)) or "x"  # at least one letter
    least = len(f"{rules.prefix.strip()} {words}.".strip())
    if rules.max_chars is not None and least > rules.max_chars:
        raise CapmendError(
            f"A caption with these rules needs {least} characters, over the limit of {rules.max_chars}."
        )


def breaches(rules: Rules | None, text: str) -> list[Breach]:
    if rules is None:
        return []
    found = list(_banned(rules.banned, text))
    if rules.neutral:
        own = {*tokenize(" ".join([rules.prefix, *rules.required]))}
        spans = (span for span in gendered(text) if text[slice(*span)].lower() not in own)
        found += [Breach("neutral", text[slice(*span)], span) for span in spans]
    found += [Breach("required", phrase) for phrase in rules.required if not _says(text, phrase)]
    if not text.startswith(rules.prefix):
        found.append(Breach("prefix", rules.prefix))
    if rules.max_chars is not None and len(text) > rules.max_chars:
        found.append(Breach("max_chars", str(rules.max_chars)))
    return found


def _says(text: str, phrase: str) -> bool:
    """In any letter case, and unbroken: "rusty, old" does not say "rusty old"."""
    wanted = folded(tokenize(phrase))
    if not wanted:
        return phrase in text
    pieces = [text] if _PAUSE.search(phrase) else _PAUSE.split(text)
    return any(find(wanted, folded(tokenize(piece))) is not None for piece in pieces)


def keeps(rules: Rules | None, text: str) -> bool:
    return not breaches(rules, text)


def unmet(rules: Rules | None, text: str) -> str | None:
    """The note for a fresh caption that breaks rules."""
    broken = dict.fromkeys(map(str, breaches(rules, text)))
    return f"{UNMET}: {', '.join(broken)}" if broken else None


def introduces(prefix: str) -> bool:
    """Whether a noun phrase follows, as after "A photo of" and "This picture shows"."""
    words = tokenize(prefix)
    return prefix.rstrip()[-1:].isalpha() and bool(words) and words[-1] in PREPOSITIONS | PRESENTING


def continues(prefix: str) -> bool:
    """Whether it is the caption's own beginning, such as "A dog is", and no label such as "ohwx,"."""
    last = next(iter(prefix.split()[-1:]), "").lower()
    return (
        last in FUNCTION_WORDS or concreteness(last, last.removesuffix("s")) is not None
    ) and not introduces(prefix)


def prefixed(prefix: str, text: str, names: Sequence[str] = ()) -> str:
    """`text` behind `prefix`. In the prefix's own sentence, a common first word loses its capital.

    `names` never do.
    """
    if text.startswith(prefix):
        return text
    text = as_phrase(text.lstrip()) if introduces(prefix) else text.lstrip()
    first = next(iter(tokenize(text)), "")
    title = len(text.split()) > 1 and text.istitle()
    known = concreteness(first, first.removesuffix("s")) and not title
    common = first != "i" and (first in FUNCTION_WORDS or known)
    if (
        prefix.rstrip(" ")[-1:] not in ".!?\n"
        and common
        and text.startswith(first.capitalize())
        and not text.startswith(tuple(names))
    ):
        text = text[0].lower() + text[1:]
    return prefix + ("" if prefix[-1].isspace() else " ") + text


def folded(words: Sequence[str]) -> Words:
    """ "a" and "an" are one word here, since the next word decides which is written."""
    return tuple("a" if word == "an" else word for word in words)


def _parts(words: Sequence[str]) -> Words:
    return folded([part for word in words for part in re.split(r"(?<=\w)[-/](?=\w)", word)])


def banned_forms(text: str) -> set[Words]:
    """To ban "ice-cream" is also to ban "ice cream" and "ice creams". A phrase inflects at either end."""
    words = folded(tokenize(text))
    phrases = {words, _parts(words)} - {()}
    return {
        form
        for phrase in phrases
        for at in (0, len(phrase) - 1)
        for form in ((*phrase[:at], word, *phrase[at + 1 :]) for word in inflections(phrase[at]))
    }


def banned_in(words: Words, banned: Mapping[Words, str]) -> str | None:
    """What is banned among these words or their parts: "dog" is in "dog-walker"."""
    return next((banned[phrase] for phrase in banned if find(phrase, _parts(words)) is not None), None)


def find(phrase: Words, words: Words) -> int | None:
    return next(iter(places(phrase, words)), None) if phrase else 0


def places(phrase: Words, words: Sequence[str]) -> list[int]:
    return [
        at
        for at, word in enumerate(words)
        if word in phrase[:1] and tuple(words[at : at + len(phrase)]) == phrase
    ]


def _banned(banned: Sequence[str], text: str) -> Iterator[Breach]:
    owners = [(part, word) for word in find_words(text) for part in _parts([word.token])] if banned else []
    parts = tuple(part for part, _ in owners)
    for typed in banned:
        for phrase in sorted(set(map(_parts, banned_forms(typed)))):
            for at in places(phrase, parts):
                yield Breach("banned", typed, (owners[at][1].start, owners[at + len(phrase) - 1][1].end))
