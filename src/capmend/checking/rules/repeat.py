"""`repeat`: tags, sentences and words that a captioner says again and again."""

import re
from collections import Counter
from collections.abc import Iterator

from capmend.checking.rules.fault import LIKELY, SURE, Fault, pattern
from capmend.text.english import ANIMALS, ARTICLES, FUNCTION_WORDS, PERSONS
from capmend.text.tags import all_tags

SHORTEST_SENTENCE, LONG_SENTENCE = 3, 8  # words; "Run! Run!" is meant, and so may "It is red." be, twice
SHORT_CAPTION = 200  # characters; the small models that stutter write no more

_SENTENCE = re.compile(r"\S.*?(?:[.!?](?!\S)|[。！？]|$)", re.MULTILINE)
_WORD = re.compile(r"[\u3040-\u9fff]|\w+(?:['’]\w+)?")
_AGAIN = pattern(r"""
    \b(an? (?:\w+ ){0,3}?(\w+))(,? (?:and|with) \1|, \1)
    (?=(?P<last>\.?$|,| and )| (?:is|are|on a|in a|next)\b)
""")


def tags(text: str) -> Iterator[Fault]:
    """Each tag that the list has had already. One alone may be there for emphasis."""
    spans = all_tags(text) or []
    typed = [text[start:end].lower() for start, end in spans]
    first = {tag: i for i, tag in reversed([*enumerate(typed)])}
    again = [i for i, tag in enumerate(typed) if first[tag] < i and any(map(str.isalpha, tag))]
    if again[1:] and again[-1] == len(typed) - 2 and any(tag.startswith(typed[-1]) for tag in typed[:-1]):
        again.append(len(typed) - 1)  # the loop was stopped in the middle of a tag
    for first_again, last_again in _stretches(again):
        span = spans[first_again - 1][1], spans[last_again][1]
        if (
            not {"(", ")", "[", "]"} & {*text[span[0] : spans[first_again][0]]}
            and "BREAK" not in text[slice(*span)]
        ):
            yield Fault(span, "The list has these tags already.", doubt=SURE if again[1:] else LIKELY)


def sentences(text: str) -> Iterator[Fault]:
    """Each sentence that was said before, word for word."""
    rough = text.lower().replace("\n", " ").replace("!", ".").replace("。", ". ").rstrip(".").split(". ")
    if len({*map(str.strip, rough)}) == len(rough):
        return
    found = [*_SENTENCE.finditer(text)]
    said = [match[0].lower().rstrip(".!?。\r") for match in found]
    first = {sentence: i for i, sentence in reversed([*enumerate(said)])}
    sizes = [len(_WORD.findall(sentence)) for sentence in said]
    again = [i for i, sentence in enumerate(said) if first[sentence] < i and sizes[i] >= SHORTEST_SENTENCE]
    if again and again[-1] == len(said) - 2 and any(one.startswith(said[-1]) for one in said[:-1]):
        again.append(len(said) - 1)
    for start, end in _stretches(again):
        # After a new sentence or heading, the same words may be about another thing.
        is_loop = said[start - 1] in said[start : end + 1]
        stands_alone = sizes[start] >= LONG_SENTENCE and said[start].startswith(
            ("the ", "a ", "an ", "there ")
        )
        if is_loop or stands_alone:
            span = found[start].start(), found[end].end()
            yield Fault(span, "This was said before.", doubt=SURE if is_loop or "\n" not in text else LIKELY)


def loops(text: str) -> Iterator[Fault]:
    """Words that follow themselves: "on a on a table", "and a cup and a cup and a cup"."""
    short = len(text) <= SHORT_CAPTION
    if not short and text.count(" ") > len(text) // 20:  # a quick test for four words that come three times
        rough = text.split()
        fours = [*zip(rough, rough[1:], rough[2:], rough[3:], strict=False)]
        if len(set(fours)) > len(fours) - 3 or max(Counter(fours).values()) < 3:
            return
    words = _WORD.findall(text.lower() if text.isascii() else text)
    found: list[re.Match[str]] = []
    for start, period, end in _periods(words):
        unit, copies = words[start : start + period], (end - start) // period
        found = found or [*_WORD.finditer(text)]
        between = text[found[start + period - 1].end() : found[start + period].start()]
        # "On a on a" is never meant. "Very, very", "New York, New York" and "row after row after row" are.
        stutter = short and between == " " and (unit[0] in ARTICLES or (period > 1 and {*unit} & ARTICLES))
        if (stutter or copies >= {1: 5, 2: 4}.get(period, 3)) and any(map(str.isalpha, unit)):
            # A loop that the sentence goes on from keeps its last, partial copy: "a cup and a cup and a jug".
            goes_on = end < len(words) and not words[start + (end - start) % period].startswith(words[end])
            last = start + copies * period - 1 if goes_on else min(end, len(words) - 1)
            span = found[start + period - 1].end(), found[last].end()
            if not goes_on:  # and one that ends it leaves no "and" behind
                while period > 1 and unit[period - 1] in FUNCTION_WORDS:
                    period -= 1
                span = found[start + period - 1].end(), span[1]
            yield Fault(span, "These words repeat those before them.")


def _periods(words: list[str]) -> Iterator[tuple[int, int, int]]:
    """The start, period and end of each stretch that holds the same words at least twice in a row."""
    seen: dict[tuple[str, str], int] = {}
    period = matched = done = 0
    for i, pair in enumerate(zip([*words, ""], [*words[1:], "", ""], strict=False)):
        if period and pair[0] == words[i - period]:
            matched += 1
        else:
            if 0 < period <= matched:
                start = i - matched - period
                while start > done and words[start - 1] == words[start - 1 + period]:
                    start -= 1
                if start >= done:
                    yield start, period, (done := i)
            period, matched = 1 if i and pair[0] == words[i - 1] else i - seen.get(pair, i), 1
        seen[pair] = i


def phrases(text: str) -> Iterator[Fault]:
    """One thing brought in twice: "a table with a table". "A dog and a dog" may be two dogs."""
    for match in _AGAIN.finditer(text) if len(text) <= SHORT_CAPTION else ():
        sure = match["last"] is not None and match[2].lower() not in PERSONS | ANIMALS
        yield Fault(match.span(3), "The same thing is named twice.", doubt=SURE if sure else LIKELY)


def _stretches(numbers: list[int]) -> Iterator[tuple[int, int]]:
    """The first and last of each run of consecutive numbers."""
    among = set(numbers)
    return zip(
        (n for n in numbers if n - 1 not in among), (n for n in numbers if n + 1 not in among), strict=True
    )
