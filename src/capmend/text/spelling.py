"""How a collection writes its words, since the tokenizer lower-cases them."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from capmend.text.spans import find_words

SETTLED = 0.75  # the share of a word's uses that must have one spelling


def learn_spellings(captions: Iterable[str]) -> dict[str, str]:
    """The words that are nearly always written with a capital: {"eiffel": "Eiffel", "iphone": "iPhone"}."""
    forms: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for caption in captions:
        if caption.isupper():
            continue
        opens, end = True, 0
        for word in find_words(caption):
            typed = caption[word.start : word.end]
            opens = opens or any(mark in caption[end : word.start] for mark in ".!?")
            # A sentence's first capital says nothing, and nor does a sign that the tokenizer respells.
            if typed.lower() == word.token and not (opens and typed[1:] == word.token[1:]):
                forms[word.token][typed] += 1
            opens, end = False, word.end
    spellings = {}
    for token, counts in forms.items():
        ((form, count),) = counts.most_common(1)
        if form != token and count >= SETTLED * counts.total():
            spellings[token] = form
    return spellings
