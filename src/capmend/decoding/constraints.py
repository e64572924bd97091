"""House rules as a logit filter, and the final text of what the search finds.

The filter only steers. What it leaves broken, such as a length limit, is for `checking.enforcing` to fix.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, product
from typing import Any

import torch
from torch import Tensor

from capmend.decoding.filters import Prefixes
from capmend.results import Rules
from capmend.text.english import DANGLING, is_content
from capmend.text.rules import Words, banned_forms, banned_in, find, folded, refuse_impossible
from capmend.text.tokenizer import detokenize, tokenize
from capmend.text.vocabulary import END, Vocabulary

BONUS = 6.0  # in nats, for the first use of each required word; chosen on dev photos


@dataclass(frozen=True)
class Constraints:
    words: Sequence[str]  # by id
    prefix: str
    typed: dict[Words, str]  # the required phrases, as the user typed them
    cased: Mapping[str, str]  # {"iphone": "iPhone"}
    lead: list[int]  # the part of the prefix that the decoder reads before it writes
    phrases: list[list[int]]  # that are banned
    banned: Tensor  # ids, and so are the next two
    dangling: Tensor
    wanted: Tensor
    content: Tensor  # (words,) whether it can name something

    @property
    def bonus(self) -> float:
        """What a caption with all the required words has gained."""
        return BONUS * len(self.wanted)

    def to(self, device: torch.device) -> "Constraints":
        moved: dict[str, Any] = {k: v.to(device) for k, v in vars(self).items() if isinstance(v, Tensor)}
        return replace(self, **moved)

    def restrict(self, log_probs: Tensor, prefixes: Prefixes) -> Tensor:
        """Block what is banned or would dangle, and favour what is still required."""
        words, words_left = prefixes
        log_probs[:, self.banned] = -torch.inf
        for *start, last in (phrase for phrase in self.phrases if len(phrase) <= words.shape[1] + 1):
            begun = (words[:, -len(start) :] == words.new_tensor(start)).all(1)
            log_probs[:, last].masked_fill_(begun, -torch.inf)
        log_probs[:, END].masked_fill_((words[:, -1:, None] == self.dangling).flatten(1).any(1), -torch.inf)
        if words_left == 1:
            log_probs[:, self.dangling] = -torch.inf
        log_probs[:, self.wanted] += BONUS * (words[..., None] != self.wanted).all(1)
        return log_probs

    def write(self, tokens: Sequence[int]) -> str:
        """The final text of a hypothesis, with the prefix and the required phrases as they were typed."""
        words = [self.words[token] for token in tokens]
        for phrase, typed in sorted(self.typed.items(), key=lambda item: -len(item[0])):
            plain = detokenize(phrase, capital=False, full_stop=False)
            if (at := find(phrase, folded(words))) is not None and typed != plain:
                words[at : at + len(phrase)] = [typed]
        words = [self.cased.get(word, word) for word in words]
        if self.prefix[-1:].isalnum():  # the words go on from the prefix: "Anna" and "'s dog"
            return self.prefix + detokenize(["x", *words], capital=False)[1:]
        new_sentence = not self.prefix.strip() or self.prefix.rstrip(" ")[-1] in ".!?\n"
        first = words[0].split(" ")[0] if words else ""
        space = " " if self.prefix[-1:].strip() else ""
        capital = new_sentence and first == first.lower()  # which would spoil "iPhone"
        return self.prefix + space + detokenize(words, capital=capital)


def compile_rules(
    rules: Rules | None, vocabulary: Vocabulary, *, spellings: Mapping[str, str] | None = None
) -> Constraints:
    """Check the rules and prepare them for any number of searches.

    No caption ends on a word such as "a", "with" or "and". `spellings` gives the letter case in which words
    are written. A required phrase with a word outside the vocabulary is left out.
    """
    rules = rules or Rules()
    refuse_impossible(rules)
    banned = {phrase: text for text in rules.banned for phrase in banned_forms(text)}
    prefix = folded(tokenize(rules.prefix))
    typed = {folded(tokenize(text)): " ".join(text.split()).strip(" ,;") for text in rules.required}
    ids: dict[str, list[int]] = {}  # "a" has that of "an" too
    for word, i in vocabulary.ids.items():
        ids.setdefault(folded([word])[0], []).append(i)
    typed = {
        each: text for each, text in typed.items() if set(each) <= ids.keys() and find(each, prefix) is None
    }
    spelt = (product(*(ids.get(word, ()) for word in phrase)) for phrase in banned if len(phrase) > 1)

    def tensor(words: Iterable[str]) -> Tensor:
        return torch.tensor([i for word in words for i in ids.get(word, ())], dtype=torch.long)

    return Constraints(
        words=vocabulary.words,
        prefix=rules.prefix,
        typed=typed,
        cased=spellings or {},
        lead=_lead(rules.prefix, vocabulary),
        phrases=[list(phrase) for phrases in spelt for phrase in phrases],
        banned=tensor(word for word in ids if banned and banned_in((word,), banned)),
        dangling=tensor(DANGLING),
        wanted=tensor({word for phrase in typed for word in phrase if is_content(word)}),
        content=torch.tensor([is_content(word) for word in vocabulary.words]),
    )


def _lead(prefix: str, vocabulary: Vocabulary) -> list[int]:
    """The prefix's last clause, from its first known word on. A label such as "ohwx," leaves nothing."""
    clause = re.split(r"[,:;.!?|\])–—-](?:\s+|$)|\n", prefix)[-1]
    return vocabulary.encode(dropwhile(lambda word: word not in vocabulary, tokenize(clause)))
