"""How a collection writes its words, since the tokenizer lower-cases them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

WORD = re.compile(r"\w+(?:[-.&]\w+)*")
SETTLED = 0.75  # the share of a word's uses that must have one spelling


def learn_spellings(captions: Iterable[str]) -> dict[str, str]:
    """The words that are nearly always written with a capital: {"eiffel": "Eiffel", "iphone": "iPhone"}."""
    forms: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for caption in captions:
        if caption.isupper():
            continue
        for match in WORD.finditer(caption):
            word = match.group()
            opens = caption[: match.start()].rstrip()[-1:] in ("", ".", "!", "?")
            if not (opens and word[1:] == word[1:].lower()):  # a sentence's first capital says nothing
                forms[word.lower()][word] += 1
    spellings = {}
    for word, counts in forms.items():
        ((form, count),) = counts.most_common(1)
        if form != word and count >= SETTLED * counts.total():
            spellings[word] = form
    return spellings
