"""Where a caption names an individual, and what it says that individual is."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile
from typing import Literal

from capmend.teaching.beings import BEINGS
from capmend.text.english import FUNCTION_WORDS, word_set
from capmend.text.parsing import PICTURE, Parse, parse
from capmend.text.spans import Span, find_words, is_headline, sentences
from capmend.text.tagging import Token

Form = Literal[
    "introduced",  # "a dog named Rex", "our dog Rex", "Rex the dog"
    "bare",  # "a ball for Rex"
    "opening",  # "Rex runs", where the capital proves nothing
    "owned",  # "our Rex"
    "place",  # "in Paris", "on Sunday"
    "common",  # "a Dalmatian", "Nike shoes"
]

# Closed classes, written by hand
_NAMING = re.compile(
    r"(?:(?<= ), )?\b(?:(?:who|that|which) is )?(?:named|called|nicknamed|known as|by the name of)$"
    r"|(?:'s|\b(?:whose|his|her|its)) name (?:is|was)$"
)
_TITLES = word_set("mr mrs ms dr st")
_OURS = word_set("my our")
_WHERE = word_set("in at on into near from over across through during around outside inside above along")
_TIMES = word_set("""
    monday tuesday wednesday thursday friday saturday sunday january february march july august september
    october november december christmas easter halloween thanksgiving today yesterday tonight
""")
_ACTS = "VVZ", "VBZ", "NN2"  # the tagger may take "runs" for a plural
_ASIDE = word_set(", ( - – — :")


@dataclass(frozen=True)
class Mention:
    spelling: str
    form: Form
    span: Span  # in the caption, with the words that introduce it
    text: str  # the words of that span
    subject: bool  # nothing else is spoken of before it
    kind: str = ""  # the noun that introduces it


def find_mentions(caption: str) -> list[Mention]:
    """Whatever might be a name."""
    found = []
    for start, end in sentences(caption):
        parsed = parse(caption[start:end])
        tokens = parsed.tokens
        for i, j in _runs(parsed):
            form, first, last, kind = _read(parsed, i, j)
            subject = not any(t.tagged("NN", "NP") and t.lemma not in PICTURE for t in tokens[:first])
            span = start + tokens[first].start, start + tokens[last - 1].end
            spelling = parsed.text[tokens[i].start : tokens[j - 1].end]
            found.append(Mention(spelling, form, span, caption[slice(*span)], subject, kind))
    return found


def _runs(parsed: Parse) -> Iterator[tuple[int, int]]:
    """The tokens of each would-be name."""
    tokens = parsed.tokens
    words = [token.word for token in tokens]
    cased = not is_headline(parsed.text, find_words(parsed.text))
    capital = [cased and _is_capitalised(token) for token in tokens]
    if tokens[1:] and capital[1] and (words[0] in BEINGS or _describes(tokens[0])):
        capital[0] = False  # "Little Rex", "Meet Rex"
    i = 0
    while i < len(tokens):
        j = i
        while j < len(tokens) and (capital[j] or (j > i and words[j] == "." and words[j - 1] in _TITLES)):
            j += 1
        if j == i and _is_uncapitalised_name(tokens, i):
            j += 1
            while j < len(tokens) and words[j].isalpha() and not (tokens[j].english or tokens[j].tagged("V")):
                j += 1
        if j > i:
            yield i, j
        i = max(j, i + 1)


def _is_capitalised(token: Token) -> bool:
    shouted = token.text.isupper() and token.english
    return token.text[0].isupper() and token.word not in FUNCTION_WORDS and not shouted


def _describes(token: Token) -> bool:
    return token.english and token.tagged("AJ", "AV", "DT", "VV", "CRD", "ITJ")


def _is_uncapitalised_name(tokens: Sequence[Token], i: int) -> bool:
    """For those who type no capitals, or nothing else."""
    token, words = tokens[i], [token.word for token in tokens]
    if token.word in FUNCTION_WORDS or token.word in BEINGS or not token.word.isalpha():
        return False
    acts = any(following.tag in (*_ACTS, "VVG") for following in tokens[i + 1 : i + 2])
    if _NAMING.search(" ".join(words[:i])):
        return True
    if i > 1 and words[i - 2] in _OURS and words[i - 1] in BEINGS:
        return not token.english or (acts and token.tag == "NN1")
    introduced = words[1:2] == ["the"] and not BEINGS.isdisjoint(words[2:3])
    return i == 0 and (introduced or (acts and not token.english))


def _read(parsed: Parse, i: int, j: int) -> tuple[Form, int, int, str]:
    """The form of the name at tokens `i` to `j`, the tokens of its whole phrase, and its noun."""
    tokens = parsed.tokens
    if introduction := _after_its_noun(tokens, i, j):
        return "introduced", *introduction
    first = _opener(tokens, i)
    following = tokens[j] if j < len(tokens) else None
    if _modifies(parsed, j):
        return "common", i, j, ""
    if tokens[first].word in _OURS:
        return "owned", first, j, ""
    if first < i and tokens[first].tagged("AT", "DPS", "POS", "CRD"):
        return "common", i, j, ""
    if tokens[i].word in _TIMES or (first and tokens[first - 1].word in _WHERE):
        return "place", i, j, ""
    if noun := _before_its_noun(parsed, i, j):
        return "introduced", first, *noun
    if i and tokens[i - 1].tagged("NN", "NP"):
        return "common", i, j, ""
    if i and tokens[i - 1].word != ":":
        return "bare", first, j, ""
    nominal = not tokens[i].english or not (tokens[i].plural or tokens[i].tagged("AV", "CRD", "PN", "DT"))
    acts = following is None or not following.tagged("AT", "DPS")
    gerund = tokens[i].english and tokens[i].word.endswith("ing")
    return ("opening" if nominal and acts and not gerund else "common"), i, j, ""


def _modifies(parsed: Parse, j: int) -> bool:
    """Whether the words before token `j` only describe a noun: "Nike shoes", "Swatch of cloth"."""
    rest = list(dropwhile(lambda token: token.tagged("AJ"), parsed.tokens[j:]))
    verbless = not any(phrase.finite for phrase in parsed.phrases)
    missed_verb = verbless and [token.tag for token in parsed.tokens[j : j + 1]] == ["NN2"]
    return bool(rest) and rest[0].tagged("NN", "PRF") and not missed_verb


def _opener(tokens: Sequence[Token], i: int, *also: str) -> int:
    """Back over adjectives, and tokens tagged as `also`, to the determiner if there is one."""
    while i and (tokens[i - 1].tagged("AJ", "ORD", *also) or tokens[i - 1].word == "little"):
        i -= 1
        i -= i > 1 and tokens[i - 1].word in ("and", ",") and tokens[i - 2].tagged("AJ")
    owned = i > 1 and tokens[i - 1].tag == "POS" and tokens[i - 2].word not in FUNCTION_WORDS  # not "here's"
    return i - (owned or (i > 0 and tokens[i - 1].tagged("AT", "DPS", "CRD")))


def _after_its_noun(tokens: Sequence[Token], i: int, j: int) -> tuple[int, int, str] | None:
    """As in "a dog named Rex", "our dog Rex" and "the dog, Rex,"."""
    naming = _NAMING.search(" ".join(token.word for token in tokens[:i]))
    aside = i > 1 and tokens[i - 1].word in _ASIDE and (j == len(tokens) or tokens[j].tag == "PUN")
    at = i - 1 - (len(naming[0].split()) if naming else aside)
    if at < 0 or not (tokens[at].word in BEINGS or tokens[at].tagged("NN1", "NN0", "NP")):
        return (i, j, "") if naming else None
    first, noun = _opener(tokens, at, "NN", "NP", "POS"), tokens[at].word
    modifies = j < len(tokens) and tokens[j].tagged("NN1", "NN0")
    if naming or (not modifies and (noun in BEINGS or tokens[first].word in _OURS)):
        closed = (aside or tokens[at + 1].word == ",") and j < len(tokens) and tokens[j].word in ",)"
        return first, j + closed, noun
    return None


def _before_its_noun(parsed: Parse, i: int, j: int) -> tuple[int, str] | None:
    """As in "Rex the dog", "Rex, our beagle," and "Rex is a dog". Gives the phrase's end, and the noun."""
    tokens = parsed.tokens
    link = tokens[j].word if j < len(tokens) and tokens[j].word in _ASIDE | {"is"} else ""
    k = j + bool(link)
    if k >= len(tokens) or not (tokens[k].tagged("DPS") or tokens[k].word in ("the", "a", "an")):
        return None
    phrase = next(phrase for phrase in parsed.phrases if tokens[k] in phrase.tokens)
    nouns = [token for token in phrase.tokens if token.tagged("NN1", "NN0", "NP")]
    noun = next((token for token in nouns[::-1] if token.word in BEINGS), nouns[-1] if nouns else None)
    if noun is None:
        return None
    end = tokens.index(noun) + 1
    following = tokens[end] if end < len(tokens) else None
    ours = tokens[k].word in _OURS
    if link in _ASIDE:
        fits = (ours or noun.word in BEINGS) and (ours or following is None or following.tag == "PUN")
    elif link:
        fits = ours or (noun.word in BEINGS and not tokens[i].english)
    else:  # but not "Watch the dog"
        acts = following is not None and following.tag in _ACTS
        fits = tokens[k].word == "the" and (i > 0 or acts or not _describes(tokens[i]))
    closed = link in _ASIDE and following is not None and following.word in ",)"
    return ((j if link == "is" else end + closed), noun.word) if fits else None
