"""House rules in the form that beam search enforces, and the final text of what it finds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from capmend.decoding import automaton
from capmend.decoding.automaton import FAR, FIRST, Symbol, build_automaton
from capmend.decoding.phrases import Phrase, Writer, bare, tidy
from capmend.errors import CapmendError
from capmend.results import Rules
from capmend.text.english import DANGLING, PREPOSITIONS, is_content
from capmend.text.rules import banned_forms, banned_in, find, folded
from capmend.text.tokenizer import tokenize
from capmend.text.vocabulary import END, UNK, Vocabulary

MAX_REQUIRED = 8
NEAR_THE_LIMIT = 30  # with so few characters left, every whole sentence competes, not only the likeliest


@dataclass(frozen=True)
class Constraints:
    """Compiled rules. A row of the search carries its automaton state and its characters left, as (..., 2).

    A required word outside the vocabulary has an id after it, with UNK's probability, and is read as UNK.
    """

    words: list[str]  # by id
    known: int  # the size of the vocabulary
    writer: Writer
    lead: list[int]  # the part of the prefix that the decoder reads before it writes
    banks: int  # one beam for each count of required words in place
    chars: int  # for the words
    wanted: Tensor  # ids of the required words
    content: Tensor  # (words,) whether it can name something
    symbol: Tensor  # (words,)
    next: Tensor  # (states, symbols)
    kind: Tensor  # (states,), and so are the next four
    done: Tensor
    progress: Tensor
    words_needed: Tensor
    chars_needed: Tensor
    cost: Tensor | None  # (kinds, words) characters that a word adds after each kind of word

    def write(self, tokens: Sequence[int]) -> str:
        """The final text of a hypothesis."""
        return self.writer([self.words[token] for token in tokens])

    def to(self, device: torch.device) -> "Constraints":
        moved: dict[str, Any] = {k: v.to(device) for k, v in vars(self).items() if isinstance(v, Tensor)}
        return replace(self, **moved)

    def start(self, rows: int, max_words: int) -> Tensor:
        if (needed := int(self.words_needed[FIRST])) > max_words:
            raise CapmendError(f"The rules need {needed} words, and a caption may have only {max_words}.")
        return self.next.new_tensor([FIRST, self.chars]).expand(rows, 2)

    def restrict(self, log_probs: Tensor, position: Tensor, words_left: int) -> Tensor:
        """Log-probabilities with −∞ for each token after which the rules could no longer be met."""
        state, chars = position.unbind(1)
        unknown = len(self.words) - self.known
        if log_probs.shape[1] != self.known and (unknown or self.cost is not None):
            raise ValueError("these rules were compiled for another vocabulary than the decoder's")
        if unknown:
            log_probs = torch.cat([log_probs, log_probs[:, UNK, None].expand(-1, unknown)], 1)
        ending = log_probs[:, END].masked_fill(~self.done[state], -torch.inf)
        following = self.next[state]  # (n, symbols)
        too_far = self.words_needed[following] >= words_left
        symbol = functional.pad(self.symbol, (0, log_probs.shape[1] - len(self.symbol)))
        if self.cost is not None:
            room = (chars[:, None] - self.chars_needed[following]).masked_fill(too_far, -1)
            log_probs.masked_fill_(self.cost[self.kind[state]] > room[:, symbol], -torch.inf)
        elif len(columns := too_far.any(0)[symbol].nonzero()[:, 0]):
            log_probs[:, columns] = log_probs[:, columns].masked_fill(too_far[:, symbol[columns]], -torch.inf)
        log_probs[:, END] = ending
        return log_probs

    def advance(self, position: Tensor, tokens: Tensor) -> Tensor:
        """The positions (n, C, 2) after each of tokens (n, C)."""
        state, chars = position[:, :1], position[:, 1:].expand_as(tokens)
        tokens = tokens.masked_fill(tokens >= len(self.symbol), UNK)
        if self.cost is not None:
            chars = chars - self.cost[self.kind[state], tokens]
        return torch.stack([self.next[state, self.symbol[tokens]], chars], 2)

    def near_the_limit(self, position: Tensor) -> Tensor:
        return position[..., 1] < NEAR_THE_LIMIT

    def readable(self, tokens: Tensor) -> Tensor:
        return tokens.masked_fill(tokens >= self.known, UNK) if len(self.words) > self.known else tokens


def compile_rules(
    rules: Rules | None,
    vocabulary: Vocabulary,
    *,
    whole: bool = True,
    spellings: Mapping[str, str] | None = None,
) -> Constraints:
    """Check the rules and prepare them for any number of searches.

    With `whole`, no caption ends on a word such as "a", "with" or "and". `spellings` gives the letter
    case in which words are written, as in {"iphone": "iPhone"}.
    """
    rules = rules or Rules()
    banned = {phrase: text for text in rules.banned for phrase in banned_forms(text)}
    prefix = folded(tokenize(rules.prefix))
    typed = {folded(tokenize(text) or [text]): text for text in map(tidy, rules.required) if text}
    _check(rules, banned, typed, prefix)
    typed = {phrase: text for phrase, text in typed.items() if find(phrase, prefix) is None}

    needed = dict.fromkeys(word for phrase in typed for word in phrase)
    known = set(folded(vocabulary.words))
    unknown = [word for word in needed if word not in known]
    words = [*vocabulary.words, *unknown]
    forms = folded(words)
    cased = {word: form for word, form in (spellings or {}).items() if len(form) == len(word)}
    writer = Writer(rules.prefix, typed, frozenset(unknown), cased)

    writable = {*forms, *prefix}
    longer = {phrase for phrase in banned if len(phrase) > 1 and writable.issuperset(phrase)}
    named = {word for phrase in (*longer, *typed) for word in phrase}
    # "A man looks on" is whole, but a caption that a limit has stopped at "on" is not.
    dangling = DANGLING if rules.max_chars is None else DANGLING | PREPOSITIONS
    kinds = dict.fromkeys(dangling, automaton.DANGLES) | {"a": automaton.A, "an": automaton.AN}
    numbers = {Symbol("", automaton.WHOLE): 0}
    symbol_of = [0] * (UNK + 1)
    for word, form in zip(words[UNK + 1 :], forms[UNK + 1 :], strict=True):
        is_banned = bool(banned) and banned_in((form,), banned) is not None
        traits = Symbol(
            form if form in named else "", kinds.get(word, automaton.WHOLE), is_banned, word in unknown
        )
        symbol_of.append(numbers.setdefault(traits, len(numbers)))
    symbol = torch.tensor(symbol_of)

    endings = {automaton.WHOLE} if whole else {automaton.WHOLE, automaton.DANGLES, automaton.A, automaton.AN}
    machine = build_automaton(list(numbers), longer, set(typed), prefix, endings)

    def distance(cost: Tensor) -> Tensor:
        cheapest = torch.full((len(cost), len(numbers)), FAR)
        real = symbol[UNK + 1 :].expand(len(cost), -1)
        return machine.distance(cheapest.scatter_reduce(1, real, cost[:, UNK + 1 :], "amin"))

    words_needed = distance(torch.ones(automaton.AN + 1, len(words), dtype=torch.long))
    if words_needed[FIRST] >= FAR:
        raise CapmendError(
            "No caption can meet these rules: the banned words leave too little to write with."
        )
    cost, chars, chars_needed = None, FAR, torch.zeros_like(words_needed)
    if rules.max_chars is not None:
        cost = _costs(words, writer)
        chars_needed = distance(cost)
        extra = sum(max(0, len(text) - len(bare(phrase))) for phrase, text in typed.items())
        reserved = len(rules.prefix) + extra + len(".")
        chars = min(rules.max_chars - reserved, FAR - 1)
        if chars_needed[FIRST] > chars:
            least = reserved + int(chars_needed[FIRST])
            raise CapmendError(
                f"A caption with these rules needs {least} characters, over the limit of {rules.max_chars}."
            )

    return Constraints(
        words=words,
        known=len(vocabulary),
        writer=writer,
        lead=_lead(rules.prefix, vocabulary),
        banks=int(machine.progress.max()) + 1,
        chars=chars,
        wanted=torch.tensor([i for i, word in enumerate(forms) if word in needed], dtype=torch.long),
        content=torch.tensor([is_content(word) for word in words]),
        symbol=symbol,
        words_needed=words_needed,
        chars_needed=chars_needed,
        cost=cost,
        **vars(machine),
    )


def _check(rules: Rules, banned: dict[Phrase, str], typed: dict[Phrase, str], prefix: Phrase) -> None:
    if len(typed) > MAX_REQUIRED:
        raise CapmendError(f"At most {MAX_REQUIRED} words or phrases can be required, not {len(typed)}.")
    if clash := banned_in(prefix, banned):
        raise CapmendError(f"The prefix {rules.prefix!r} contains the banned {clash!r}.")
    for phrase, text in typed.items():
        if clash := banned_in(phrase, banned):
            raise CapmendError(f"{text!r} is required, but {clash!r} is banned.")


def _lead(prefix: str, vocabulary: Vocabulary) -> list[int]:
    """The prefix's last clause, from its first known word on. A label such as "ohwx," leaves nothing."""
    clause = re.split(r"[,:;.!?|\])–—-](?:\s+|$)|\n", prefix)[-1]
    return vocabulary.encode(dropwhile(lambda word: word not in vocabulary, tokenize(clause)))


def _costs(words: Sequence[str], writer: Writer) -> Tensor:
    """Characters that each word adds after each kind of word, "a" turning into "an" included."""
    first = [len(writer.join([word], full_stop=False)) - len(writer.prefix) for word in words]
    plain, a, an = ([len(bare([last, word])) - len(last) for word in words] for last in ("x", "a", "an"))
    return torch.tensor([first, plain, plain, a, an])
