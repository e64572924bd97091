"""Parts of speech, in the BNC's C5 tag set, by the Hanover Tagger."""

import re
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import Any

from capmend.text.concreteness import concreteness
from capmend.text.english import FUNCTION_WORDS, PERSONS, word_set
from capmend.text.spans import find_words, is_headline, quoted

_TOKEN = re.compile(
    r"(?i)\w+(?=n['’]t\b)|n['’]t\b|['’](?:s|re|ve|ll|d|m)\b|\d+(?:[.,:/]\d+)+|\w+(?:-\w+)*|\S"
)
_PARTICIPLE = re.compile(r"\w*[aeiouy]\w*ing")  # not "king" or "swing"
LONGEST_WORD = 30  # characters that the tagger reads; its time is quadratic in them
VERB_MARGIN = 2.5  # how much less likely, in nats, a word may be as a verb and still be read as one
PLURALS = word_set("people police cattle others these those")  # that it calls neutral


@dataclass(frozen=True)
class Token:
    text: str
    lemma: str
    tag: str
    start: int
    end: int

    @property
    def word(self) -> str:
        return self.text.lower().replace("’", "'")

    def tagged(self, *prefixes: str) -> bool:
        return self.tag.startswith(prefixes)

    @property
    def plural(self) -> bool:
        return self.tag == "NN2" or self.word in PLURALS

    @property
    def concreteness(self) -> float | None:
        forms = self.word, self.lemma, self.word.removesuffix("s"), self.word.rpartition("-")[2]
        return concreteness(*forms)

    @property
    def english(self) -> bool:
        return self.word in FUNCTION_WORDS or self.concreteness is not None


@cache
def _tagger() -> Any:
    from HanTa.HanoverTagger import HanoverTagger

    # By its full path: given a bare name, the tagger would unpickle a file of the working folder first.
    return HanoverTagger(str(files("HanTa") / "morphmodel_en.pgz"))


def tag(sentence: str) -> list[Token]:
    """A quotation is one token, tagged QUO. It and a capitalised word inside a sentence (NP0) are names."""
    spans, position = [], 0
    for start, end in (*quoted(sentence), (len(sentence), len(sentence))):
        spans += [match.span() for match in _TOKEN.finditer(sentence, position, start)]
        spans += [(start, end)] * (start < end)
        position = end
    quotations = set(quoted(sentence))
    headline = is_headline(sentence, find_words(sentence))
    typed = ["Title" if span in quotations else sentence[slice(*span)][-LONGEST_WORD:] for span in spans]
    read = [word.lower().replace("’", "'") if headline or word[:1].islower() else word for word in typed]
    tokens = []
    for i, (span, word, (_, lemma, label)) in enumerate(
        zip(spans, read, _tagger().tag_sent(read), strict=True)
    ):
        if span in quotations:
            label = "QUO"
        elif not any(map(str.isalnum, word)) and label != "POS":
            label = "CJC" if word == "&" else "PUN"
        elif (
            i
            and word != word.lower()
            and not word.removesuffix("s").isupper()
            and word.lower() not in FUNCTION_WORDS
        ):
            label = "NP0"
        elif word in ("present", "nearby") and i:  # "a mouse present on the desk"
            label = "AJ0"
        elif label in ("NP0", "UNC", "ZZ0") and (word.islower() or word.removesuffix("s").isupper()):
            label = "NN2" if word[-2:-1].isupper() and word[-1] == "s" else "NN1"
        tokens.append(Token(sentence[slice(*span)], lemma.lower(), label, *span))
    for i in range(1, len(tokens)):
        if _is_compound_adjective(tokens[i - 1 : i + 2]):
            tokens[i - 1 : i + 1] = replace(tokens[i - 1], tag="AV0"), replace(tokens[i], tag="AJ0")
        elif label := _missed_verb(tokens, i):
            tokens[i] = replace(tokens[i], tag=label, lemma=_tagger().analyze(tokens[i].word, pos=label)[0])
    return tokens


def _is_compound_adjective(three: list[Token]) -> bool:
    """As in "salmon colored bikini", which has no salmon."""
    return (
        len(three) == 3
        and three[0].tag == "NN1"
        and three[1].word.endswith("ed")
        and three[1].tagged("VV", "AJ")
        and three[2].tagged("NN")
    )


def _missed_verb(tokens: list[Token], i: int) -> str | None:
    """The tagger learnt from prose, where "two dogs run" and "a man skiing" are rare, and takes them for
    nouns.
    """
    before, token, after = tokens[i - 1], tokens[i], tokens[min(i + 1, len(tokens) - 1)]
    if before.word == "," and token.word.endswith("ing") and after.tagged("AT", "DPS"):
        return "VVG"
    if token.tag == "NN2" and before.tagged("NN1", "AV0") and after.tag == "AT0" and after is not token:
        return "VVZ"
    if not token.tagged("NN", "AJ0", "VVN", "VVD", "VVI") or not before.tagged("NN", "VB", "AJ"):
        return None
    odds = dict(_tagger().tag_word(token.word[-LONGEST_WORD:], cutoff=VERB_MARGIN, casesensitive=False))
    verbless = not any(other.tagged("V") and other.tag[-1] in "ZB0" for other in tokens)
    closes = after is token or after.tagged("PR", "AV", "AT", "DPS", "PUN")
    if before.word in PERSONS - {"baby"} and _PARTICIPLE.fullmatch(token.word):  # "baby clothing" is a thing
        return "VDG" if "VDG" in odds else "VVG"
    if token.word.endswith("ing") and "VVG" in odds:
        follows = before.tagged("VB") or (before.tagged("NN") and (closes or token.tag == "AJ0"))
        return "VVG" if follows else None
    if (
        before.plural
        and token.word == token.lemma
        and (token.tagged("VV") or (verbless and {"VVB", "VVI"} & odds.keys()))
    ):
        return "VVB"
    listed = verbless and before.tag == "NN1" and after.tagged("PRP") and after is not token
    if (
        listed
        and token.tag == "NN1"
        and {"VVB", "VVI"} & odds.keys()
        and "and" in (other.word for other in tokens[max(i - 4, 0) : i])
    ):
        return "VVB"
    opener = next((other for other in tokens[i::-1] if not other.tagged("NN", "AJ")), token)
    singular = opener.word in ("a", "an") and before.tag == "NN1"
    goes_on = (
        verbless and closes and after.tag != "PUN" and after is not token and tokens[0].word in ("a", "an")
    )
    if token.tag == "NN2" and "VVZ" in odds and (singular or goes_on):
        return "VVZ"
    return None
