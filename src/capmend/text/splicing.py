"""Writing new words into a sentence, and keeping everything around them as it was typed."""

import re
from collections.abc import Container, Sequence
from difflib import SequenceMatcher

from capmend.results import Edit
from capmend.text.diff import apply
from capmend.text.english import CONJUNCTIONS, article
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


def splice(
    text: str, words: Sequence[Word], first: int, last: int, tokens: Sequence[str], confidence: float = 1.0
) -> Edit:
    """The edit that puts `tokens` in place of `words[first:last]` of the sentence `text`.

    New words take the case of their place. An a or an before them that has to change is part of the edit.
    """
    written = _cased(detokenize(tokens, capital=False, full_stop=False), text, words, first)
    if first < last and tokens:
        start, end = words[first].start, words[last - 1].end
        if text[start - 1 : start].isalnum() and written[:1].isalnum():  # in place of an ending such as 's
            written = " " + written
        elif first and _is_ending(tokens[0]) and not text[words[first - 1].end : start].strip():
            start = words[first - 1].end
    elif first < last:
        start, end = _with_separator(text, words, first, last)
    elif first and (first == len(words) or _is_ending(tokens[0])):
        start = end = words[first - 1].end
        written = written if _is_ending(tokens[0]) else " " + written
    else:
        start = end = words[first].start
        written = (" " if text[start - 1 : start].isalnum() else "") + written + " "
    gaps = (text[a.end : b.start] for a, b in zip(words[first:last], words[first + 1 : last], strict=False))
    if ornaments := " ".join(_ORNAMENT.findall(" ".join(gaps))):
        written = f"{written} {ornaments}" if first or tokens else f"{ornaments} "

    following = words[last] if last < len(words) else None
    if first == 0 and following and text[words[0].start].isupper() and not is_headline(text, words):
        typed = text[following.start : following.end]  # the capital moves to the word that now comes first
        if not tokens and typed.islower():
            written, end = written + text[end : following.start] + typed.capitalize(), following.end
        elif last == 0 and not protected(text, words)[0]:
            written, end = written + typed.lower(), following.end

    upcoming = tokens[0] if tokens else following.token if following else ""
    if first and upcoming and upcoming not in CONJUNCTIONS:
        previous = words[first - 1]
        if previous.token in ("a", "an") and previous.token != article(upcoming):
            ending = "" if previous.token == "an" else "N" if text.isupper() else "n"
            written, start = (
                text[previous.start] + ending + text[previous.end : start] + written,
                previous.start,
            )
    return Edit(span=(start, end), old=text[start:end], new=written, confidence=confidence)


def _is_ending(token: str) -> bool:
    return token in CLITICS


def _cased(written: str, text: str, words: Sequence[Word], first: int) -> str:
    if is_headline(text, words):
        return written.upper() if text.isupper() else " ".join(map(str.capitalize, written.split()))
    return written[:1].upper() + written[1:] if first == 0 and text[words[0].start].isupper() else written


def _with_separator(text: str, words: Sequence[Word], first: int, last: int) -> tuple[int, int]:
    """The span of words to delete, with the space or comma that set them off."""
    start, end = words[first].start, words[last - 1].end
    if first:
        closed = last == len(words) or text[end : words[last].start].strip()
        gap = text[words[first - 1].end : start]
        kept = gap.rstrip(_SEPARATORS) if closed else gap.rstrip()
        if closed or len(kept) < len(gap):
            return start - len(gap) + len(kept), end
    rest = text[end:]
    return start, end + len(rest) - len(rest.lstrip(_SEPARATORS))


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
        if [word.token for word in current[: last - 1]] != [
            word.token for word in words[: last - 1]
        ] and last:
            continue  # a later change altered how this part splits into words
        new = list(tokens[start:end])
        if new[-1:] in (["a"], ["an"]) and last < len(current):
            new[-1] = article(current[last].token)
        text = apply(text, [splice(text, current, first, last, new)])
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
