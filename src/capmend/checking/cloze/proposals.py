"""The changes worth considering in a sentence, each with the evidence that the judge weighs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from capmend.checking.cloze.model import NOTHING, ONE_WORD
from capmend.checking.cloze.reading import WIDEST_GAP, Reader, Reading
from capmend.checking.cloze.relations import NEIGHBOURS, SYNONYM
from capmend.checking.cloze.sentence import Change
from capmend.text.english import ARTICLES, CONJUNCTIONS, DANGLING, FUNCTION_WORDS, PREPOSITIONS

Kind = Literal["wrong", "invented", "repeated", "dropped", "dangling"]
#: How many figures each kind of fault has as evidence.
EVIDENCE: dict[Kind, int] = {"wrong": 37, "invented": 20, "repeated": 18, "dropped": 15, "dangling": 12}

CONNECTORS = PREPOSITIONS | CONJUNCTIONS
REPLACEMENTS = 5  # considered for each word
LONGEST_INVENTION = 6
# Which changes are put to the judge. They are not tuned, and stored judges learnt from what they pass.
MOST_UNKNOWN = 0.5  # the share of a sentence's words
LEAST_ODDS, LEAST_PRIOR = -5, -6  # log-odds, of a replacement and of an invented phrase
READS_ON, UNFINISHED, BROKEN = -0.7, -1.2, -2.5  # log-probabilities that a sentence is whole across a gap
SURE_WORD, FAIR_WORD = -0.9, -1.9  # log-probabilities of a word that finishes a sentence


@dataclass(frozen=True, eq=False)
class Proposal:
    kind: Kind
    change: Change
    prior: float  # rough log-odds that the change is right, which the judge corrects
    evidence: np.ndarray


def propose(reader: Reader, reading: Reading) -> list[Proposal]:
    if reading.style[2] > MOST_UNKNOWN:  # another language, or a list of names
        return []
    return [
        *wrong_words(reader, reading),
        *invented_phrases(reader, reading),
        *repeated_phrases(reading),
        *dropped_word(reader, reading),
        *dangling_end(reader, reading),
    ]


def _proposal(kind: Kind, change: Change, prior: float, reading: Reading, *evidence: float) -> Proposal:
    return Proposal(kind, change, prior, np.array([*evidence, *reading.style], np.float32))


def wrong_words(reader: Reader, reading: Reading) -> Iterator[Proposal]:
    """A noisy channel: a likelier word, for which this one could have been mistaken."""
    relations, sentence, seeing = reader.relations, reading.sentence, reading.seeing
    free = np.flatnonzero([not sentence.fixed[place] for place in reading.places])
    if not len(free):
        return
    olds = reading.ids[free]
    ranks = np.full((len(free), seeing.shape[1]), 3.0 * NEIGHBOURS, np.float32)
    np.put_along_axis(ranks, relations.neighbours[olds], np.arange(NEIGHBOURS), 1)
    grounded = np.log(relations.agreement + 0.02)
    odds = seeing[free] - seeing[free, olds][:, None] - np.log(ranks + 2) + grounded + grounded[olds][:, None]
    odds[:, ~reader.writable] = -np.inf
    count = min(2 * REPLACEMENTS, odds.shape[1] - 1)
    best = np.argpartition(-odds, count, 1)[:, :count]
    best = np.take_along_axis(best, np.argsort(-np.take_along_axis(odds, best, 1), 1), 1)
    overlaps = relations.overlap_with(olds, best)
    usable = (overlaps < SYNONYM) & (best != olds[:, None]) & (np.take_along_axis(odds, best, 1) > LEAST_ODDS)
    at, choice = np.nonzero(usable & (usable.cumsum(1) <= REPLACEMENTS))
    rows, old, new = free[at], olds[at], best[at, choice]

    back = relations.neighbours[new] == old[:, None]
    others = (reading.support.sum() - reading.support[rows]) / max(len(reading.places) - 1, 1)
    columns = [
        np.log(ranks[at, new] + 2),
        np.log(np.where(back.any(1), back.argmax(1), 3 * NEIGHBOURS) + 2),
        (relations.closeness[new] * back).sum(1),
        np.sqrt(overlaps[at, choice]),
        seeing[rows].max(1),
        others,
        reading.support[rows] - reading.support.min(),
        reading.gaps[reading.places[rows], 0, NOTHING],
        reading.gaps[reading.places[rows] + 1, 0, NOTHING],
        reading.gaps[reading.places[rows], 1, NOTHING],
    ]
    for word in (old, new):
        columns += [
            seeing[rows, word],
            reading.blind[rows, word],
            reader.with_synonyms(seeing, rows, word),
            reader.with_synonyms(reading.blind, rows, word),
            reading.lift[word],
            np.exp(reading.lift[word] + reader.log_rate[word]),
            reading.lexicon[word],
            reader.log_rate[word],
            relations.agreement[word],
            grounded[word],
            (reading.ids == word[:, None]).sum(1).clip(max=2),
        ]
    evidence = np.column_stack([*columns, np.tile(reading.style, (len(rows), 1))]).astype(np.float32)
    for place, word, prior, figures in zip(
        reading.places[rows].tolist(), new, odds[at, new], evidence, strict=True
    ):
        change = Change(place, place + 1, (reader.vocabulary.words[word],))
        yield Proposal("wrong", change, 0.7 * float(prior) - 1.5, figures)


def invented_phrases(reader: Reader, reading: Reading) -> list[Proposal]:
    """Phrases such as "with a kite" that the sentence can do without, and the image does not support."""
    sentence, count = reading.sentence, len(reading.sentence)
    found = []
    for first in (i for i in range(2, count) if sentence.tokens[i] in CONNECTORS):
        for last in range(first + 2, min(first + LONGEST_INVENTION, count) + 1):
            if any(sentence.fixed[first:last]) or not sentence.unbroken(first, last):
                break
            closes = last == count or sentence.tokens[last] in FUNCTION_WORDS or sentence.marks(last)
            if (
                not closes
                or not reader.is_content[sentence.ids[last - 1]]
                or reading.join(first, last) < BROKEN
            ):
                continue
            inside = (first <= reading.places) & (reading.places < last)
            ids, support = reading.ids[inside], reading.support[inside]
            prior = reading.join(first, last) - float(support.sum()) - 4
            if prior > LEAST_PRIOR and not inside.all():
                lift, lexicon = reading.lift[ids], reading.lexicon[ids]
                figures = [support.max(), support.min(), support[-1], lift.max(), lift.min(), lift[-1]]
                figures += [lexicon.max(), lexicon.mean(), reader.relations.agreement[ids].max(), len(ids)]
                figures += [reading.join(first, last), reading.join(first, first), last == count]
                figures += [reading.support[~inside].mean(), reading.support[~inside].min()]
                found.append(_proposal("invented", Change(first, last), min(prior, 0), reading, *figures))
    return sorted(found, key=lambda proposal: -proposal.prior)[:4]


def repeated_phrases(reading: Reading) -> Iterator[Proposal]:
    """Phrases that name nothing which the sentence has not named before."""
    sentence, tokens, count = reading.sentence, reading.sentence.tokens, len(reading.sentence)
    for first in range(1, count):
        earlier = tokens[max(first - 40, 0) : first]
        for last in range(first + 1, min(first + WIDEST_GAP, count) + 1):
            word, phrase = sentence.words[last - 1], tokens[first:last]
            typed = sentence.text[word.start : word.end]
            is_name = sentence.fixed[last - 1] and not (typed.islower() and typed.isascii())
            if is_name or not sentence.unbroken(first, last) or sentence.marks(first) not in ("", ","):
                break
            if word.token not in FUNCTION_WORDS and word.token not in earlier:
                break
            stutter = earlier[-len(phrase) :] == phrase
            if not stutter and (phrase[0] not in FUNCTION_WORDS or word.token in FUNCTION_WORDS):
                continue
            named = sum(token not in FUNCTION_WORDS for token in phrase)
            distance = earlier[::-1].index(word.token)
            if distance == 0 and len(phrase) == 2 and phrase[0] in PREPOSITIONS and not stutter:
                continue  # "side by side", "hand in hand"
            before = earlier[: len(earlier) - distance]
            echoed = next(
                (n for n in range(len(phrase)) if before[-n - 1 :] != phrase[-n - 1 :]), len(phrase)
            )
            join = reading.join(first, last)
            figures = [join, reading.join(first, first), reading.join(last, last), stutter, last == count]
            figures += [len(phrase), named, np.log1p(distance), echoed, len(phrase) - echoed]
            differs = any(token not in CONNECTORS | ARTICLES and token not in earlier for token in phrase)
            figures += [differs, phrase[0] in CONNECTORS, phrase[0] in CONJUNCTIONS]
            prior = join + 2 * stutter + 2 * (last == count) - 3 * differs
            yield _proposal("repeated", Change(first, last), prior, reading, *figures)


def dropped_word(reader: Reader, reading: Reading) -> Iterator[Proposal]:
    """A word for the one place where the sentence does not read on, as in "a man in a red is running"."""
    sentence, hole, row = reading.sentence, reading.hole, len(reading.places)
    gap = reading.gaps[hole, 0]
    at_end = hole == len(sentence)
    if (
        gap[ONE_WORD] < gap[NOTHING]
        or any(sentence.fixed[hole - 1 : hole + 1])
        or sentence.marks(hole) not in (("", ".") if at_end else ("",))
        or (at_end and sentence.tokens[-1] in FUNCTION_WORDS)
    ):
        return
    word, likelihood = _likeliest(reader, reading, row)
    figures = [gap[NOTHING], gap[ONE_WORD], likelihood, reading.seeing[row, word], reading.lift[word]]
    figures += [reading.blind[row, word], reading.support.min(initial=0), at_end]
    figures += [sentence.tokens[hole - 1] in ARTICLES, at_end or sentence.tokens[hole] in FUNCTION_WORDS]
    prior = 0.5 * float(gap[ONE_WORD] - gap[NOTHING]) + likelihood - 4
    yield _proposal("dropped", Change(hole, hole, (reader.vocabulary.words[word],)), prior, reading, *figures)


def dangling_end(reader: Reader, reading: Reading) -> Iterator[Proposal]:
    """Cut a sentence's last function words, or finish it if it would not be whole without them."""
    sentence, tokens, count = reading.sentence, reading.sentence.tokens, len(reading.sentence)
    first = count
    while first and count - first < WIDEST_GAP and tokens[first - 1] in FUNCTION_WORDS:
        if sentence.fixed[first - 1] or sentence.marks(first).strip(".,… "):
            break
        first -= 1
    if first in (0, count):
        return
    cuts = [cut for cut in range(count - 1, first, -1) if tokens[cut - 1] not in DANGLING | PREPOSITIONS]
    cut = next((cut for cut in cuts if reading.join(cut, count) > READS_ON), first)
    whole, end = reading.join(cut, count), reading.gaps[count, 0]
    word, likelihood = _likeliest(reader, reading, len(reading.places) + 1)
    change = Change(cut, count)
    if (
        whole < UNFINISHED
        and end[ONE_WORD] > BROKEN
        and likelihood > (FAIR_WORD if whole < BROKEN else SURE_WORD)
    ):
        change = Change(count, count, (reader.vocabulary.words[word],))
    impossible = tokens[-1] in ARTICLES | CONJUNCTIONS
    figures = [end[NOTHING], end[ONE_WORD], whole, count - first, impossible, tokens[-1] in DANGLING]
    prior = 8 * impossible + 4 * (tokens[-1] in DANGLING) - 0.5 * float(end[NOTHING]) - 2
    yield _proposal("dangling", change, prior, reading, *figures, tokens[-1] in PREPOSITIONS)


def _likeliest(reader: Reader, reading: Reading, row: int) -> tuple[int, float]:
    """The best new word for a gap, and its log-probability with its synonyms."""
    scores = np.where(reader.writable, reading.seeing[row], -np.inf)
    scores[reading.ids] -= 100
    word = np.array([scores.argmax()])
    return int(word[0]), float(reader.with_synonyms(reading.seeing, np.array([row]), word)[0])
