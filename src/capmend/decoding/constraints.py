"""Banned and required words as a logit filter, and the final text of what the search finds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from capmend.decoding.automaton import FAR, FIRST, Symbol, build_automaton
from capmend.decoding.phrases import Writer, tidy
from capmend.errors import CapmendError
from capmend.results import Rules
from capmend.text.english import DANGLING, is_content
from capmend.text.rules import banned_forms, banned_in, find, folded, refuse_impossible
from capmend.text.tokenizer import tokenize
from capmend.text.vocabulary import END, UNK, Vocabulary


@dataclass(frozen=True)
class Constraints:
    """Compiled rules. A row of the search carries its state in the automaton.

    A required word outside the vocabulary has an id after it, with UNK's probability, and is read as UNK.
    """

    words: list[str]  # by id
    known: int  # the size of the vocabulary
    writer: Writer
    lead: list[int]  # the part of the prefix that the decoder reads before it writes
    banks: int  # one beam for each count of required words in place
    wanted: Tensor  # ids of the required words
    content: Tensor  # (words,) whether it can name something
    symbol: Tensor  # (words,)
    next: Tensor  # (states, symbols)
    done: Tensor  # (states,), and so are the next two
    progress: Tensor
    words_needed: Tensor

    def write(self, tokens: Sequence[int]) -> str:
        """The final text of a hypothesis."""
        return self.writer([self.words[token] for token in tokens])

    def to(self, device: torch.device) -> "Constraints":
        moved: dict[str, Any] = {k: v.to(device) for k, v in vars(self).items() if isinstance(v, Tensor)}
        return replace(self, **moved)

    def start(self, rows: int, max_words: int) -> Tensor:
        if (needed := int(self.words_needed[FIRST])) > max_words:
            raise CapmendError(f"The rules need {needed} words, and a caption may have only {max_words}.")
        return self.next.new_full((rows,), FIRST)

    def restrict(self, log_probs: Tensor, state: Tensor, words_left: int) -> Tensor:
        """Log-probabilities with −∞ for each token after which the rules could no longer be met."""
        unknown = len(self.words) - self.known
        if log_probs.shape[1] != self.known and unknown:
            raise ValueError("these rules were compiled for another vocabulary than the decoder's")
        if unknown:
            log_probs = torch.cat([log_probs, log_probs[:, UNK, None].expand(-1, unknown)], 1)
        ending = log_probs[:, END].masked_fill(~self.done[state], -torch.inf)
        too_far = self.words_needed[self.next[state]] >= words_left  # (n, symbols)
        symbol = functional.pad(self.symbol, (0, log_probs.shape[1] - len(self.symbol)))
        if len(columns := too_far.any(0)[symbol].nonzero()[:, 0]):
            log_probs[:, columns] = log_probs[:, columns].masked_fill(too_far[:, symbol[columns]], -torch.inf)
        log_probs[:, END] = ending
        return log_probs

    def advance(self, state: Tensor, tokens: Tensor) -> Tensor:
        """The states (n, C) after each of tokens (n, C)."""
        return self.next[state[:, None], self.symbol[tokens.masked_fill(tokens >= len(self.symbol), UNK)]]

    def readable(self, tokens: Tensor) -> Tensor:
        return tokens.masked_fill(tokens >= self.known, UNK) if len(self.words) > self.known else tokens


def compile_rules(
    rules: Rules | None, vocabulary: Vocabulary, *, spellings: Mapping[str, str] | None = None
) -> Constraints:
    """Check the rules and prepare them for any number of searches.

    No caption ends on a word such as "a", "with" or "and". `spellings` gives the letter case in which words
    are written, as in {"iphone": "iPhone"}. A length limit is left to `checking.enforcing`.
    """
    rules = rules or Rules()
    refuse_impossible(rules)
    banned = {phrase: text for text in rules.banned for phrase in banned_forms(text)}
    prefix = folded(tokenize(rules.prefix))
    typed = {folded(tokenize(text) or [text]): text for text in map(tidy, rules.required) if text}
    typed = {phrase: text for phrase, text in typed.items() if find(phrase, prefix) is None}

    needed = dict.fromkeys(word for phrase in typed for word in phrase)
    known = set(folded(vocabulary.words))
    unknown = [word for word in needed if word not in known]
    words = [*vocabulary.words, *unknown]
    forms = folded(words)
    writer = Writer(rules.prefix, typed, frozenset(unknown), spellings or {})

    writable = {*forms, *prefix}
    longer = {phrase for phrase in banned if len(phrase) > 1 and writable.issuperset(phrase)}
    named = {word for phrase in (*longer, *typed) for word in phrase}
    numbers = {Symbol(""): 0}
    symbol_of = [0] * (UNK + 1)
    for word, form in zip(words[UNK + 1 :], forms[UNK + 1 :], strict=True):
        is_banned = bool(banned) and banned_in((form,), banned) is not None
        traits = Symbol(form if form in named else "", word in DANGLING, is_banned, word in unknown)
        symbol_of.append(numbers.setdefault(traits, len(numbers)))
    machine = build_automaton(list(numbers), longer, set(typed), prefix)
    words_needed = machine.distance(sorted(set(symbol_of[UNK + 1 :])))
    if words_needed[FIRST] >= FAR:
        raise CapmendError(
            "No caption can meet these rules: the banned words leave too little to write with."
        )
    return Constraints(
        words=words,
        known=len(vocabulary),
        writer=writer,
        lead=_lead(rules.prefix, vocabulary),
        banks=int(machine.progress.max()) + 1,
        wanted=torch.tensor([i for i, word in enumerate(forms) if word in needed], dtype=torch.long),
        content=torch.tensor([is_content(word) for word in words]),
        symbol=torch.tensor(symbol_of),
        words_needed=words_needed,
        **vars(machine),
    )


def _lead(prefix: str, vocabulary: Vocabulary) -> list[int]:
    """The prefix's last clause, from its first known word on. A label such as "ohwx," leaves nothing."""
    clause = re.split(r"[,:;.!?|\])–—-](?:\s+|$)|\n", prefix)[-1]
    return vocabulary.encode(dropwhile(lambda word: word not in vocabulary, tokenize(clause)))
