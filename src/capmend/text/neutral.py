"""People without gender: the words that give it away, and what to say in their place."""

import re
from collections.abc import Callable, Container, Iterator, Sequence

from capmend.text.english import article, word_set
from capmend.text.inflection import inflected
from capmend.text.parsing import parse
from capmend.text.spans import Span, sentences
from capmend.text.tagging import Token

_TRADES = {
    "business": "businessperson", "camera": "camera operator", "crafts": "artisan", "fire": "firefighter",
    "fisher": "fisher", "horse": "rider", "mail": "mail carrier", "police": "police officer",
    "post": "mail carrier", "sales": "salesperson", "sports": "athlete", "work": "worker",
}  # fmt: skip
_SINGULAR = {
    **dict.fromkeys(word_set("man woman lady gentleman guy gal dude male female"), "person"),
    **dict.fromkeys(word_set("boy girl"), "young person"),  # captions often call an adult a girl
    **dict.fromkeys(word_set("mother father mom mum dad"), "parent"),
    **dict.fromkeys(word_set("grandmother grandfather grandma grandpa"), "grandparent"),
    **dict.fromkeys(word_set("granddaughter grandson"), "grandchild"),
    **dict.fromkeys(word_set("son daughter"), "child"),
    **dict.fromkeys(word_set("brother sister"), "sibling"),
    **dict.fromkeys(word_set("aunt uncle niece nephew"), "relative"),
    **dict.fromkeys(word_set("husband wife"), "spouse"),
    **dict.fromkeys(word_set("boyfriend girlfriend"), "partner"),
    **dict.fromkeys(word_set("bride groom"), "newlywed"),
    **dict.fromkeys(word_set("schoolboy schoolgirl"), "schoolchild"),
    **dict.fromkeys(word_set("cowboy cowgirl"), "cowhand"),
    **dict.fromkeys(word_set("waiter waitress"), "server"),
    **{trade + who: neutral for trade, neutral in _TRADES.items() for who in ("man", "woman")},
    "actress": "actor", "ballerina": "ballet dancer", "hostess": "host", "stewardess": "flight attendant",
}  # fmt: skip
_ENDINGS = {
    "man": "men",
    "person": "people",
    "child": "children",
    "wife": "wives",
    "dy": "dies",
    "ss": "sses",
}
_PRONOUNS = {
    "he": "they", "she": "they", "him": "them", "his": "their", "her": "their", "hers": "theirs",
    "himself": "themselves", "herself": "themselves",
}  # fmt: skip
_AGREEING = {"is": "are", "was": "were", "has": "have", "does": "do", "'s": "'re"}
_SMALL = word_set("little small young")  # before which a boy or a girl is a child
_AGED = {"baby": "baby", "toddler": "toddler", "infant": "infant", "teenage": "teenager", "teen": "teen"}
_PAIR = re.compile(
    r"\b(?:([Aa]) person and (?:a )?person\b(?!['’]| (?:in|with|wearing)\b)|([Pp])eople and people\b)"
)


def _plural(noun: str) -> str:
    return next(
        (noun.removesuffix(old) + new for old, new in _ENDINGS.items() if noun.endswith(old)), noun + "s"
    )


_NOUNS = _SINGULAR | {_plural(old): _plural(new) for old, new in _SINGULAR.items()}
GENDERED = frozenset([*_NOUNS, *_PRONOUNS])
_WOMEN = word_set("""
    lady gal female mother mom mum grandmother grandma granddaughter daughter sister aunt niece wife
    girlfriend bride waitress actress ballerina hostess stewardess
""") | {noun for noun in _SINGULAR if noun.endswith(("woman", "girl"))}
FEMALE = frozenset([*_WOMEN, *map(_plural, _WOMEN), "she", "her", "hers", "herself"])


def gendered(text: str) -> list[Span]:
    """Names such as "Iron Man", what is quoted, and compounds such as "cowboy hat" are not meant."""
    if GENDERED.isdisjoint(re.findall(r"[a-z]+", text.lower())):
        return []
    return [
        (start + token.start, start + token.end)
        for start, end in sentences(text)
        for tokens in [parse(text[start:end]).tokens]
        for i, token in enumerate(tokens)
        if _is_gendered(tokens, i)
    ]


def _is_gendered(tokens: Sequence[Token], i: int) -> bool:
    token, after = tokens[i], _next(tokens, i)
    if token.word in _PRONOUNS:
        return True
    named = token.tag == "NP0" and i > 0
    compound = token.word.startswith("cow") and after is not None and after.tagged("NN")
    verb = token.word in ("groom", "grooms", "mans") and token.tagged("V")
    return token.word in _NOUNS and not (named or compound or verb)


def _next(tokens: Sequence[Token], i: int) -> Token | None:
    return tokens[i + 1] if i + 1 < len(tokens) else None


def neutral(text: str, spans: Container[Span], allowed: Callable[[str], bool] = bool) -> str:
    """`text` with a neutral word, if it is `allowed`, for each gendered word at one of `spans`."""
    result = text
    for start, end in reversed(sentences(text) if spans else []):
        sentence, changes = text[start:end], dict[Span, str]()
        for i, token in enumerate(tokens := parse(sentence).tokens):
            if _is_gendered(tokens, i) and (start + token.start, start + token.end) in spans:
                changes |= _pronoun(tokens, i) if token.word in _PRONOUNS else _noun(tokens, i)
        for span, new in sorted(changes.items(), reverse=True):
            if allowed(new):
                result = result[: start + span[0]] + _cased(sentence, span, new) + result[start + span[1] :]
    if _PAIR.search(text):
        return result
    # "A man and a woman" must not end as "a person and a person".
    return _PAIR.sub(lambda m: {"A": "Two people", "a": "two people"}.get(m[1]) or f"{m[2]}eople", result)


def _cased(sentence: str, span: Span, new: str) -> str:
    if sentence.isupper():
        return new.upper()
    return new[:1].upper() + new[1:] if sentence[span[0]].isupper() else new


def _noun(tokens: Sequence[Token], i: int) -> Iterator[tuple[Span, str]]:
    token, after, first = tokens[i], _next(tokens, i), i
    before, new, end = tokens[i - 1].word if i else "", _NOUNS[token.word], token.end
    if token.word in ("male", "female") and after and after.tagged("NN", "AJ") and after.word not in _NOUNS:
        new, end = after.text, after.end  # "a female surfer"
    elif new.startswith("young") and before in _AGED:
        first, new = (
            i - 1,
            _AGED[before] if new.endswith("person") else _plural(_AGED[before]).replace("ys", "ies"),
        )
    elif new.startswith("young") and any(t.word in _SMALL for t in tokens[max(i - 3, 0) : i]):
        new = "child" if new.endswith("person") else "children"
    if after and after.text in ("'", "’") and token.word.endswith("s") and not new.endswith("s"):
        new, end = f"{new}{after.text}s", after.end  # "the ladies' hats"
    yield (tokens[first].start, end), new
    if first and (previous := tokens[first - 1]).word in ("a", "an") and previous.word != article(new):
        yield (previous.start, previous.end), article(new)


def _pronoun(tokens: Sequence[Token], i: int) -> Iterator[tuple[Span, str]]:
    token, after = tokens[i], _next(tokens, i)
    new = _PRONOUNS[token.word]
    owns = after is not None and (
        after.tagged("NN", "AJ", "CRD", "ORD", "NP") or after.word in ("own", "back")
    )
    if token.word == "her" and not owns:
        new = "them"
    elif token.word == "his" and (after is None or after.tag == "PUN"):
        new = "theirs"
    yield (token.start, token.end), new
    expects_verb = new == "they"
    for later in tokens[i + 1 :] if expects_verb else ():
        if expects_verb and (
            later.word in _AGREEING or (later.word.endswith("s") and later.tagged("V", "NN2"))
        ):
            if later.tagged("V") or later is after:
                yield (later.start, later.end), _AGREEING.get(later.word) or inflected(later.word, "VB")
        elif later.tagged("CJS", "CJT", "DTQ", "PNQ") or (expects_verb and later.tagged("AT", "PNP")):
            return  # another subject
        expects_verb = later.word in ("and", "but", "or", ",") or (expects_verb and later.tagged("AV"))
