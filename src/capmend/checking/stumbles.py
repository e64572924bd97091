"""Faults of wording, which no claim holds: repeats, dangling ends and dropped words."""

from capmend.checking.checker import Checker
from capmend.checking.cloze.judge import Verdict
from capmend.checking.cloze.sentence import Sentence
from capmend.checking.evidence import Witness
from capmend.checking.repairs import Draft
from capmend.support.odds import log_odds, probability
from capmend.text.english import DANGLING
from capmend.text.spans import sentences
from capmend.text.tokenizer import tokenize

MOST_EDITS = 8  # in one sentence
SHORTEST_REPEAT = 3  # words; "Run! Run!" is meant


def mend_stumbles(checker: Checker, witness: Witness, draft: Draft, confidence: float | None) -> None:
    """By default, with the confidence that the model's training set."""
    if confidence == 1:
        return
    _drop_repeated_sentences(draft)
    if checker.cloze is None:
        return
    bar = log_odds(checker.cloze.confidence if confidence is None else confidence)
    lone = len(sentences(draft.text)) == 1
    for start, end in reversed(sentences(draft.text)):
        for _ in range(MOST_EDITS):
            text = draft.text[start:end]
            if not (reading := witness.reading(text)):
                break
            options = [
                verdict
                for verdict in witness.verdicts(text, False)
                if verdict.odds >= bar and _is_safe(verdict, reading.sentence, lone)
            ]
            best = max(options, key=lambda verdict: verdict.odds, default=None)
            if best is None:
                break
            new = reading.sentence.changed(best.change)
            if best.change.tokens and any(
                claim.doubted for claim in checker.examine(witness, new).result().claims
            ):
                break
            draft.change((start, end), new, probability(best.odds))
            end = start + len(new)


def _is_safe(verdict: Verdict, sentence: Sentence, lone: bool) -> bool:
    """The cloze model knows one-sentence captions. Elsewhere it may only cut what is plainly a stumble."""
    change, tokens = verdict.change, sentence.tokens
    phrase = tokens[change.first : change.last]
    if verdict.kind == "repeated":
        stutter = tokens[max(change.first - len(phrase), 0) : change.first] == phrase
        # "The stairs" and "of stairs" point back on purpose; "a table with a table" brings one thing in
        # twice.
        return stutter or (
            lone and not {"the", "of", "another", "other"} & {*phrase, tokens[change.first - 1]}
        )
    if verdict.kind == "dangling":
        return tokens[-1] in DANGLING and (lone or not change.tokens)
    return verdict.kind == "dropped" and lone and tokens[change.first - 1] in DANGLING


def _drop_repeated_sentences(draft: Draft) -> None:
    """Nothing is lost with a sentence that was said before, word for word."""
    text, said, repeats = draft.text, set(), []
    for span in sentences(text):
        words = tuple(text[slice(*span)].lower().rstrip(". ").split())
        if words in said and len(tokenize(text[slice(*span)])) >= SHORTEST_REPEAT:
            repeats.append(span)
        said.add(words)
    for span in reversed(repeats):
        draft.change(span, "", 1.0)
