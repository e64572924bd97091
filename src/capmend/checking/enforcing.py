"""Making a caption keep house rules in its own words: by a synonym, a cut or an addition, and never a new
text.
"""

from collections.abc import Iterator

from capmend.checking.checker import Checker
from capmend.checking.deletion import (
    replaced,
    trailing_parts,
    without_modifier,
    without_phrase,
    without_predicate,
)
from capmend.checking.evidence import Witness
from capmend.checking.judge import THRESHOLD
from capmend.checking.repairs import LEAST_LEFT, Draft
from capmend.results import Rules
from capmend.text.parsing import is_tag_list, parse
from capmend.text.rules import Breach, breaches, keeps, prefixed
from capmend.text.spans import Span, sentences

FORCED = 1.0  # the confidence of an edit that a rule demands: the old text is wrong by definition


def enforce(checker: Checker, witness: Witness, draft: Draft, rules: Rules) -> list[Breach]:
    """Changes `draft` only if it can keep every rule. Otherwise gives those that it could not."""
    trial = Draft(draft.original, draft.edits)
    banned = Rules(banned=rules.banned)
    while (
        (found := breaches(banned, trial.text))
        and found[0].span
        and _unban(checker, witness, trial, found[0].span, banned)
    ):
        pass
    body = len(rules.prefix) if trial.text.startswith(rules.prefix) else 0
    if missing := [
        breach.phrase
        for breach in breaches(Rules(required=rules.required), prefixed(rules.prefix, trial.text))
    ]:
        _add(checker, witness, trial, ", ".join(missing), body)
    trial.change((0, len(trial.text)), prefixed(rules.prefix, trial.text), FORCED)
    if (
        rules.max_chars is not None
        and len(trial.text) > rules.max_chars
        and (
            shorter := next(
                (text for text in _shorter(trial.text, len(rules.prefix)) if keeps(rules, text)), None
            )
        )
    ):
        trial.change((0, len(trial.text)), shorter, FORCED)
    if not (left := breaches(rules, trial.text)):
        draft.edits = trial.edits
    return left


def _unban(checker: Checker, witness: Witness, draft: Draft, span: Span, banned: Rules) -> bool:
    text = draft.text
    start, end = next(sentence for sentence in sentences(text) if span[0] < sentence[1])
    sentence, place = text[start:end], (span[0] - start, min(span[1], end) - start)
    swaps = (replaced(sentence, place, word) for word in witness.synonyms(sentence, place))
    cuts = (
        without_modifier(sentence, place),
        without_phrase(sentence, place[0]),
        without_predicate(sentence, place[0]),
    )
    for new in (
        *(swap for swap in swaps if _doubts(checker, witness, swap) <= _doubts(checker, witness, sentence)),
        *cuts,
    ):
        whole = text[:start] + (new or "") + text[end:]
        enough = len(whole.split()) >= LEAST_LEFT * len(draft.original.split())
        if new is not None and enough and len(breaches(banned, whole)) < len(breaches(banned, text)):
            draft.change((start, end), new, FORCED)
            return True
    return False


def _add(checker: Checker, witness: Witness, draft: Draft, words: str, body: int) -> None:
    """As the last tags of a list, or else in front, where trigger words go.

    Never a thing that is not there.
    """
    witness = checker.witness(witness.image) if witness.trusted else witness
    if _doubts(checker, witness, words):
        return
    text = draft.text
    if is_tag_list(parse(text.strip()).tokens) and len(sentences(text)) == 1:
        end = len(text.rstrip(" ,.\r\n"))
        draft.change((0, len(text)), f"{text[:end]}, {words}{text[end:]}", FORCED)
    else:
        body += len(text[body:]) - len(text[body:].lstrip())
        draft.change((0, len(text)), f"{text[:body]}{words}, {text[body:]}", FORCED)


def _doubts(checker: Checker, witness: Witness, text: str) -> int:
    return sum(finding.doubt >= THRESHOLD for finding in checker.examine(witness, text).findings)


def _shorter(text: str, prefix: int) -> Iterator[str]:
    """Longest first: the last sentence's clauses go, then that sentence, and so on."""
    for start, end in reversed(sentences(text[prefix:])):
        start, end = start + prefix, end + prefix
        yield text[:end]
        yield from (text[:start] + part for part in trailing_parts(text[start:end]))
