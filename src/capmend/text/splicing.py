"""Writing new words into a sentence, and keeping everything around them as it was typed."""

import re
from collections.abc import Container, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from capmend.text.english import article
from capmend.text.spans import Span, Word, find_words, is_headline, protected
from capmend.text.token_rules import CLITICS
from capmend.text.tokenizer import detokenize
from capmend.text.vocabulary import SPECIALS

_SEPARATORS = " \t,;:-–—"
_ORNAMENT = re.compile(r"""[^\w\s.,;:!?'’\-–—…]+""")  # emoji and quotation marks, which are not tokens


def replaced(sentence: str, span: Span, new: str) -> str:
    """With `new` at `span`. A first capital stays first, and a or an agrees with what now follows it."""
    before, old, after = sentence[: span[0]], sentence[slice(*span)], sentence[span[1] :]
    rest = (new.upper() if sentence.isupper() else new) + after
    inherits = new or not any(map(str.isalnum, before))  # a name that goes leaves no capital behind
    if inherits and old[:1].isupper() and rest.partition(" ")[0].rstrip(",.").islower():
        rest = rest[:1].upper() + rest[1:]
    words = before.split()
    if words and words[-1].lower() in ("a", "an") and before[-1].isspace() and rest[:1].isalnum():
        start = before.rindex(words[-1])
        ending = article(rest)[1:].upper() if sentence.isupper() else article(rest)[1:]
        before = before[: start + 1] + ending + before[start + len(words[-1]) :]
    return before + rest


def splice(text: str, words: Sequence[Word], first: int, last: int, tokens: Sequence[str]) -> str:
    """The sentence `text` with `tokens` in place of `words[first:last]`, in the letter case of that place."""
    written = detokenize(tokens, capital=False, full_stop=False)
    if is_headline(text, words):
        written = " ".join(word.capitalize() if word.islower() else word for word in written.split())
    if not tokens:
        start, end = _with_separator(text, words, first, last)
    elif first and tokens[0] in CLITICS:
        start, end = words[first - 1].end, words[last - 1].end
    elif first == len(words):
        start = end = words[-1].end + 1
        text = f"{text[: start - 1]} {text[start - 1 :]}"
    else:
        start, end = words[first].start, words[max(last - 1, first)].end
        if first == last:  # the next word is written again, as it may have to give up its capital
            plain = not (first or is_headline(text, words) or protected(text, words)[0])
            written += f" {text[start:end].lower() if plain else text[start:end]}"
        written = " " * text[start - 1 : start].isalnum() + written  # in place of an ending such as 's
    gaps = (text[left.end : right.start] for left, right in pairwise(words[first:last]))
    if ornaments := " ".join(_ORNAMENT.findall(" ".join(gaps))):
        written = f"{written} {ornaments}" if first or tokens else f"{ornaments} "
    return replaced(text, (start, end), written)


def _with_separator(text: str, words: Sequence[Word], first: int, last: int) -> Span:
    """The span of words to delete, with the space or comma that set them off."""
    start, end = words[first].start, words[last - 1].end
    if first and (last == len(words) or text[end : words[last].start].strip()):
        return max(len(text[:start].rstrip(_SEPARATORS)), words[first - 1].end), end
    return start, len(text) - len(text[end:].lstrip(_SEPARATORS))


def restore(original: str, tokens: Sequence[str], known: Container[str] | None = None) -> str:
    """The rewritten `tokens` of the sentence `original`, with its case, punctuation and spacing.

    Protected words (see `spans.protected`; pass the vocabulary as `known`) always survive. Where the rewrite
    replaced or dropped one, the phrase that held it stays as it was.
    """
    tokens = [token for token in tokens if token not in SPECIALS]
    words = find_words(original)
    if not words or not tokens:
        return original
    fixed = protected(original, words, known)
    matcher = SequenceMatcher(None, [_alike(word.token) for word in words], list(map(_alike, tokens)), False)
    text = original
    for tag, first, last, start, end in reversed(matcher.get_opcodes()):
        if tag == "equal":
            continue
        first, last = _without_asides(original, words, fixed, first, last)
        within_a_name = 0 < first == last < len(words) and fixed[first - 1] and fixed[first]
        if any(fixed[first:last]) or within_a_name or (first == last and start == end):
            continue
        current = find_words(text)
        if last and [w.token for w in current[: last - 1]] != [w.token for w in words[: last - 1]]:
            continue  # a later change altered how this part splits into words
        new = list(tokens[start:end])
        if new[-1:] in (["a"], ["an"]) and last < len(current):
            new[-1] = article(current[last].token)
        text = splice(text, current, first, last, new)
    return text


def _alike(token: str) -> str:
    return "a" if token == "an" else token


def _without_asides(
    text: str, words: Sequence[Word], fixed: Sequence[bool], first: int, last: int
) -> tuple[int, int]:
    """Narrow a change past protected words that a comma sets off at either end, such as a trigger word."""
    breaks = [
        i
        for i in range(max(first, 1), min(last + 1, len(words)))
        if "," in text[words[i - 1].end : words[i].start]
    ]
    first = max((i for i in breaks if all(fixed[first:i])), default=first)
    return first, min((i for i in breaks if i >= first and all(fixed[i:last])), default=last)
