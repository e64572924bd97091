"""Putting a name into a written caption."""

import re
from collections.abc import Collection, Sequence

from capmend.results import Edit
from capmend.teaching.beings import BEINGS
from capmend.teaching.mentions import find_mentions
from capmend.text.diff import apply, one_edit
from capmend.text.english import ARTICLES, POSSESSIVES, is_content, word_set
from capmend.text.parsing import Parse, parse
from capmend.text.rules import places
from capmend.text.spans import Span, Word, find_words, protected, sentences
from capmend.text.splicing import splice
from capmend.text.tokenizer import tokenize

Phrase = tuple[str, ...]
MOST_MODIFIERS = 4  # words between an article and its noun; set by hand
# Words beside a noun which show that it is one of several, or that it is not alive
_OTHERS = word_set("another one each every no either")
_UNREAL = word_set("hot toy stuffed plush cartoon")
_RELATIVES = word_set("that who which")


def phrase(spelling: str) -> Phrase:
    """The tokens by which a word is found in captions. The name "our Rex" is found as "rex"."""
    return tuple(tokenize(re.sub(r"^(my|our) ", "", spelling)))


def plurals(noun: str) -> tuple[str, ...]:
    """The forms that its plural may have, if that is regular."""
    return noun + "s", noun + "es", *([noun[:-1] + "ies"] if noun.endswith("y") else [])


def typed(words: Phrase, text: str) -> list[Span]:
    """Where `text` has `words`, in any case."""
    found = find_words(text)
    starts = places(words, [word.token for word in found])
    return [(found[at].start, found[at + len(words) - 1].end) for at in starts]


def phrase_start(tokens: Sequence[str], at: int) -> int:
    """Where the article stands of the noun at `at`, as in "a black and white dog"; `at` if it has none."""
    for i in range(at - 1, max(at - MOST_MODIFIERS - 2, -1), -1):
        if tokens[i] in ARTICLES or tokens[i] in POSSESSIVES:
            return i
        joins_adjectives = tokens[i] == "and" and i < at - 1
        if not (is_content(tokens[i]) or joins_adjectives) or tokens[i].endswith("ing"):
            break
    return at


def substitute(text: str, old: Phrase, new: str) -> str:
    """`text` with `new` for `old`, and the article to match. Quotations and other names stay as they are."""
    for start, end in reversed(sentences(text)):
        sentence = text[start:end]
        words = find_words(sentence)
        fixed, limit = _fixed(sentence, words), len(words)
        for at in reversed(places(old, [word.token for word in words])):
            if at + len(old) <= limit and not fixed[at]:
                sentence, limit = splice(sentence, words, at, at + len(old), [new]), at
        text = text[:start] + sentence + text[end:]
    return text


def _fixed(sentence: str, words: Sequence[Word]) -> list[bool]:
    """A sentence's first word is no part of a name unless it is quoted."""
    fixed = protected(sentence, words)
    return [f and (i > 0 or word.start > 0) for i, (f, word) in enumerate(zip(fixed, words, strict=True))]


def named(text: str, olds: Collection[Phrase], name: str) -> str:
    """`text` with `name` for the one that it calls by any of `olds`: "a brown dog", and later "the puppy".

    It stays as it is if it has a name for that one already, or speaks of several: any might be the one.
    """
    edits: list[Edit] = []
    several = {(*old[:-1], form) for old in olds for form in plurals(old[-1])}
    for start, end in sentences(text):
        parsed = parse(text[start:end])
        words = find_words(parsed.text)
        tokens, fixed = [word.token for word in words], _fixed(parsed.text, words)
        introduced = {(mention.kind,) for mention in find_mentions(parsed.text)}
        if any(places(old, tokens) for old in several) or not introduced.isdisjoint(olds):
            return text
        for last in sorted({at + len(old) for old in olds for at in places(old, tokens) if not fixed[at]}):
            i = parsed.at(words[last - 1].start)
            if i is None or not _is_head(parsed, i, words[last - 1].end):
                continue
            own = [token.word for token in parsed[i].tokens]
            if own[0] in _OTHERS or "other" in own:
                return text
            if not _UNREAL.isdisjoint(own) or _is_complement(parsed, i):
                continue
            if edits and parsed[i].indefinite:
                return text
            if new := _in_place_of(parsed, i, words, last, name):
                edits.append(one_edit(text, text[:start] + new + text[end:], 1.0, within=(start, end)))
    return apply(text, edits)


def _in_place_of(parsed: Parse, i: int, words: Sequence[Word], last: int, name: str) -> str | None:
    """The sentence with the name for noun phrase `i`, whose noun ends at word `last`, if that reads well."""
    first = _first_word(parsed, i, words, last)
    after = [word.token for word in words[last : last + 2]]
    shares_article = after[:1] == ["and"] and not BEINGS.isdisjoint(after)  # "a girl and boy"
    if first is None or shares_article:
        return None
    if parsed[i + 1].words not in _RELATIVES:
        return splice(parsed.text, words, first, last, [name])
    if any(phrase.finite for phrase in parsed.phrases[i + 3 :]):
        return None
    return splice(parsed.text, words, first, last + 1, [f"{name}, who" if first else name])


def _first_word(parsed: Parse, i: int, words: Sequence[Word], last: int) -> int | None:
    """Where noun phrase `i` starts. The parse may have cut it in two, as in "a long haired cat"."""
    before, tokens = parsed[i - 1], [word.token for word in words]
    first = next(at for at, word in enumerate(words) if word.end > parsed[i].span[0])
    opened = parsed[i].tokens[0].tagged("AT", "DPS", "DT") or before.role in ("mark", "preposition")
    if parsed[i].role == "noun" and (opened or (before.role == "and" and parsed[i - 2].head.word in BEINGS)):
        return first
    wider = phrase_start(tokens, last - 1)
    between = set(tokens[wider:first])
    governed = before.finite and not parsed[i - 2].head.tagged("AJ")
    return wider if between and not governed and between.isdisjoint({"and", *BEINGS}) else None


def _is_head(parsed: Parse, i: int, end: int) -> bool:
    """Not as in "a dog bed". The tagger may have taken a verb for a noun, as in "a dog jumps"."""
    rest = [token for token in parsed[i].tokens if token.start >= end]
    verbless = not any(phrase.finite for phrase in parsed.phrases)
    acts = bool(rest) and verbless and (rest[0].tag == "NN2" or rest[0].word.endswith("ing"))
    return not rest or rest[0].tag == "POS" or acts


def _is_complement(parsed: Parse, i: int) -> bool:
    """As in "it is a small dog", but not "there is a dog"."""
    verb = parsed.governor(i)
    return parsed[verb].head.lemma == "be" and parsed[parsed.governor(verb)].words not in ("there", "this")
