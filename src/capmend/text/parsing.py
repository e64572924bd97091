"""A shallow parse: a sentence as a row of phrases, grouped into clauses."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, cast

from capmend.text.english import word_set
from capmend.text.spans import Span
from capmend.text.tagging import Token, tag

Role = Literal[
    "noun", "pronoun", "verb", "preposition", "adjective", "adverb", "and", "comma", "link", "there", "mark"
]

# Closed classes that the tags do not tell apart.
#: Nouns that say where, as in "on the left side of", or that speak of the picture itself.
PLACES = word_set("""
    side edge corner end top bottom front back rear middle center centre left right base part portion half
    area background foreground backdrop distance midst direction row line place spot surface
""")
PICTURE = word_set("""
    image picture photo photograph scene frame view shot close-up closeup camera viewer caption
""")
#: Nouns that say how many, as in "a group of".
AMOUNTS = word_set("""
    group couple pair bunch lot number variety set total collection array assortment herd flock crowd piece
    stack pile kind type sort mix range series handful
""")
_COMPLEX = frozenset([
    "such as", "next to", "close to", "closer to", "out of", "along with", "away from", "adjacent to",
    "full of", "ahead of", "in addition to", "in front of", "on top of", "in between", "instead of", "up to",
])  # fmt: skip
_JOINS_CLAUSES = frozenset(["while", "whereas", "but", ";"])
_INDEFINITE = word_set("a an another some several many few no")

# Each token becomes a letter, and a phrase is a pattern of letters.
_LETTERS = (
    ("POS", "s"), ("AT", "d"), ("DPS", "d"), ("DTQ", "l"), ("DT", "q"), ("CRD", "c"), ("ORD", "o"),
    ("AJ", "a"), ("NN", "n"), ("NP", "n"), ("QUO", "n"), ("PNQ", "l"), ("PN", "r"), ("VVG", "g"),
    ("VVN", "e"), ("VVD", "e"), ("VV", "v"), ("V", "x"), ("XX", "b"), ("AVP", "u"), ("AVQ", "l"),
    ("AV", "b"), ("PR", "p"), ("TO", "t"), ("CJC", "&"), ("CJ", "l"), ("EX", "h"),
)  # fmt: skip
_MODIFIERS = "(?:b?[aoc](?:[,&]{1,2}(?=b?a))?)"
_NOMINAL = f"(?:[dq]+(?:{_MODIFIERS}|b?[ge])*|{_MODIFIERS}+(?:[ge](?=a*n))?{_MODIFIERS}*|)n+"
_PHRASES: dict[Role, str] = {
    "noun": f"{_NOMINAL}(?:s(?:{_MODIFIERS}|[ge])*n+)*",
    "pronoun": "r|[dq]*c|d+[aoq]+|q+",
    "verb": "t?b*(?:x+b*)*[vge]u?|t?(?:b*x)+(?:N)?",
    "preposition": "P+|u?p|t",
    "adjective": "b*a(?:[,&]{1,2}b*a(?![an]))*",
    "adverb": "[buo]+",
    "and": ",?&+",
    "link": ",?l",
    "comma": "[,;]",
    "there": "h",
    "mark": ".",
}
_PHRASE = re.compile("|".join(f"(?P<{role}>{pattern})" for role, pattern in _PHRASES.items()))


@dataclass(frozen=True)
class Phrase:
    role: Role
    tokens: tuple[Token, ...]

    @property
    def head(self) -> Token:
        return next((token for token in self.tokens[::-1] if token.tag != "AVP"), self.tokens[-1])

    @property
    def span(self) -> Span:
        return self.tokens[0].start, self.tokens[-1].end

    @property
    def words(self) -> str:
        return " ".join(token.word for token in self.tokens)

    @property
    def nominal(self) -> bool:
        return self.role in ("noun", "pronoun")

    @property
    def finite(self) -> bool:
        first = next((token for token in self.tokens if token.tagged("V", "TO")), None)
        return (
            self.role == "verb"
            and first is not None
            and first.tag != "VVD"
            and first.tag[-1] in "ZBD0"
            and first.tag != "TO0"
        )

    @property
    def indefinite(self) -> bool:
        """Whether it brings in something new."""
        first = self.tokens[0]
        return first.word in _INDEFINITE or not first.tagged("AT", "DPS", "DT", "PN")

    @property
    def bare(self) -> bool:
        """Whether it has no article, number or other determiner."""
        return not self.tokens[0].tagged("AT", "DPS", "DT", "CRD")

    @property
    def plural(self) -> bool:
        return self.head.plural or any(t.tag == "CRD" and t.word not in ("one", "1") for t in self.tokens)

    @property
    def compound(self) -> tuple[Token, ...]:
        """The nouns at its end: "tennis racket"."""
        first = len(self.tokens)
        while first and self.tokens[first - 1].tagged("NN", "NP", "QUO"):
            first -= 1
        return self.tokens[first:]


@dataclass(frozen=True, eq=False)
class Parse:
    """Positions count phrases. Spans are those of `text`, which is one sentence."""

    text: str
    phrases: tuple[Phrase, ...]

    def __getitem__(self, i: int) -> Phrase:
        """Beyond either end lies a mark."""
        end = 0 if i < 0 else len(self.text)
        return (
            self.phrases[i]
            if 0 <= i < len(self.phrases)
            else Phrase("mark", (Token("", "", "PUN", end, end),))
        )

    def typed(self, first: int, last: int) -> str:
        return self.text[self[first].span[0] : self[last - 1].span[1]]

    def at(self, position: int) -> int | None:
        """The phrase that holds a character."""
        return next(
            (i for i, each in enumerate(self.phrases) if each.span[0] <= position < each.span[1]), None
        )

    @cached_property
    def tokens(self) -> list[Token]:
        return [token for phrase in self.phrases for token in phrase.tokens]

    @cached_property
    def clauses(self) -> list[range]:
        """The coordinate clauses, less what joins them. A subordinate clause stays in its main one."""
        end = len(self.phrases)
        while end and self[end - 1].role in ("mark", "comma"):
            end -= 1
        found, start, has_verb = [], 0, False
        for i in range(end):
            has_verb |= self[i].finite
            joins = self[i].head.word in _JOINS_CLAUSES or (has_verb and self[i].role in ("and", "comma"))
            ends_list = self[i].role == "and" and self[i - 1].role == "noun" and self[i - 2].role == "comma"
            if i > start and joins and not ends_list and self._opens_clause(i + 1, end):
                found.append(range(start, i))
                start, has_verb = i + 1, False
        return [*found, range(start, end)]

    def _opens_clause(self, i: int, end: int) -> bool:
        """Whether a subject and its verb come next."""
        if self[i - 1].role != "comma":  # "and in the corner, there is"
            while self[i].role == "adverb" or self[i].role == "preposition":
                i += 1 + (self[i].role == "preposition")
            i += self[i].role == "comma"
        if self[i].role != "there" and not self[i].nominal:
            return False
        stop = next(
            (j for j in range(i, end) if self[j].finite or self[j].role in ("and", "comma", "link")), end
        )
        if self[stop].words == "and" and self[i - 1].words == ", and":  # ", and a cup and a plate are"
            return self[stop + 1].nominal and self[stop + 2].finite
        return self[stop].finite

    def clause(self, i: int) -> range:
        return next((clause for clause in self.clauses if i <= clause.stop), self.clauses[-1])

    def governor(self, i: int) -> int:
        """The phrase before this one, adverbs aside."""
        i -= 1
        while self[i].role == "adverb":
            i -= 1
        return i

    def widened(self, i: int) -> int:
        """Where a noun phrase starts, counting "a group of", "one of" and "the left side of" in."""
        while self[i - 1].words == "of" and (
            self[i - 2].role == "pronoun" or self[i - 2].head.lemma in AMOUNTS | PLACES
        ):
            i -= 2
        return i

    def narrowed(self, i: int) -> int:
        """The reverse: from "a group" to "of people"."""
        while self[i + 1].words == "of" and self[i + 2].nominal and self.widened(i + 2) <= i:
            i += 2
        return i

    def subject(self, i: int) -> int | None:
        """The first noun phrase of the clause that is no preposition's or verb's object, or that follows
        "there is".
        """
        clause = self.clause(i)
        for j in clause:
            before = self.governor(j)
            pivot = self[before].finite and self[self.governor(before)].role == "there"
            governed = before >= clause.start and self[before].role in ("preposition", "verb", "and")
            if self[j].nominal and (pivot or not governed):
                return j
        return None


@lru_cache(maxsize=4096)
def parse(sentence: str) -> Parse:
    tokens = tag(sentence)
    letters = "".join(_letters(tokens))
    if is_tag_list(tokens):  # where a comma ends every phrase
        letters = letters.replace(",", ";")
    phrases = (
        Phrase(cast(Role, match.lastgroup), tuple(tokens[slice(*match.span())]))
        for match in _PHRASE.finditer(letters)
    )
    return Parse(sentence, tuple(phrases))


def is_tag_list(tokens: Sequence[Token]) -> bool:
    commas = sum(token.word == "," for token in tokens)
    return commas > 1 and sum(token.tagged("AT", "VB") for token in tokens) * 3 < commas


def _letters(tokens: Sequence[Token]) -> Iterator[str]:
    words = [token.word for token in tokens]
    i = 0
    while i < len(tokens):
        size = next((n for n in (3, 2) if " ".join(words[i : i + n]) in _COMPLEX and i + n <= len(words)), 0)
        if size:
            yield "P" * size
        elif words[i : i + 3] == ["as", "well", "as"]:
            yield "&" * (size := 3)
        elif words[i] in (",", "not", "n't"):
            yield (
                ","
                if words[i] == ","
                else "N"
                if i and tokens[i - 1].tagged("VB") and not _verb_next(tokens, i)
                else "b"
            )
        elif words[i] in ("other", "few") and tokens[i].tagged("AV"):
            yield "q"
        else:
            yield next((letter for prefix, letter in _LETTERS if tokens[i].tagged(prefix)), "#")
        i += size or 1


def _verb_next(tokens: Sequence[Token], i: int) -> bool:
    return any(token.tagged("V") for token in tokens[i + 1 : i + 2])
