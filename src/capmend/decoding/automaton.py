"""Banned and required phrases as a finite automaton over words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from capmend.decoding.phrases import Phrase
from capmend.errors import CapmendError

DEAD, FIRST = 0, 1  # the state after a broken rule, and the state before the first word
FAR = 1 << 20  # the distance to a goal that cannot be reached
MAX_TRANSITIONS = 500_000


class Symbol(NamedTuple):
    """A class of words that the rules cannot tell apart."""

    word: str  # empty for the words that are in no phrase
    dangles: bool = False  # whether a sentence may not end on it
    banned: bool = False
    only_if_required: bool = False


class _State(NamedTuple):
    recent: Phrase  # the longest run of last words that begins some phrase
    missing: frozenset[Phrase]
    dangles: bool


@dataclass(frozen=True)
class Automaton:
    next: Tensor  # (states, symbols)
    done: Tensor  # (states,) True where the sentence may end
    progress: Tensor  # (states,) how many required words are in place

    def distance(self, symbols: list[int]) -> Tensor:
        """The fewest words, out of `symbols`, that lead from each state to a done one."""
        distance = torch.where(self.done, 0, FAR)
        while symbols:
            shorter = torch.minimum(distance, 1 + distance[self.next[:, symbols]].amin(1))
            if torch.equal(shorter, distance):
                break
            distance = shorter
        return distance


def build_automaton(
    symbols: Sequence[Symbol], banned: set[Phrase], required: set[Phrase], before: Phrase
) -> Automaton:
    """For sentences that follow the words `before`."""
    beginnings = {phrase[:n] for phrase in banned | required for n in range(len(phrase))} | {()}

    def tails(words: Phrase) -> list[Phrase]:
        return [words[n:] for n in range(len(words) + 1)]

    def recent(words: Phrase) -> Phrase:
        return next(tail for tail in tails(words) if tail in beginnings)

    def begun(words: Phrase, missing: frozenset[Phrase]) -> int:
        return max((len(t) for t in tails(words) for phrase in missing if phrase[: len(t)] == t), default=0)

    def after(state: _State, symbol: Symbol) -> _State | None:
        words = (*state.recent, symbol.word)
        if symbol.banned or not banned.isdisjoint(tails(words)):
            return None
        if symbol.only_if_required and not begun(words, state.missing):
            return None
        return _State(recent(words), state.missing.difference(tails(words)), symbol.dangles)

    states = [_State(recent(before), frozenset(required), dangles=True)]
    numbers: dict[_State | None, int] = {None: DEAD, states[0]: FIRST}
    table = [[DEAD] * len(symbols)]
    for state in states:  # grows as new states are met
        following = [after(state, symbol) for symbol in symbols]
        for new in following:
            if new is not None and new not in numbers:
                numbers[new] = len(numbers)
                states.append(new)
        table.append([numbers[new] for new in following])
        if len(states) * len(symbols) > MAX_TRANSITIONS:
            raise CapmendError("There are too many required words and banned phrases to search with at once.")

    total = sum(map(len, required))
    return Automaton(
        torch.tensor(table),
        torch.tensor([False, *(not state.missing and not state.dangles for state in states)]),
        torch.tensor([0, *(total - sum(map(len, s.missing)) + begun(s.recent, s.missing) for s in states)]),
    )
