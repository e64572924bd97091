"""Making a caption keep house rules in its own words: by a synonym, a cut or an addition, and never a new
text.
"""

from collections.abc import Iterator

from capmend.checking.checker import Checker
from capmend.checking.deletion import (
    trailing_parts,
    without_modifier,
    without_phrase,
    without_predicate,
)
from capmend.checking.evidence import Witness
from capmend.checking.judge import THRESHOLD
from capmend.checking.repairs import BELIEVED, LEAST_LEFT, Draft
from capmend.results import Rules
from capmend.text.concreteness import concreteness
from capmend.text.diff import chain, diff
from capmend.text.english import ANIMALS, POSTURES, word_set
from capmend.text.neutral import neutral_changes, without_doubles
from capmend.text.parsing import PICTURE, is_tag_list, parse
from capmend.text.phrasing import as_phrase
from capmend.text.rules import Breach, breaches, keeps, prefixed
from capmend.text.spans import Span, sentences
from capmend.text.splicing import replaced

FORCED = 1.0  # the confidence of an edit that a rule demands: the old text is wrong by definition
# The commonest subjects of captions, by a vaguer word that is still true of them.
KINDS = {
    "animal": ANIMALS,
    "vehicle": word_set("car truck bus van jeep taxi tractor train tram motorcycle scooter bicycle bike"),
}


def enforce(
    checker: Checker, witness: Witness, draft: Draft, rules: Rules, *, fresh: bool = False
) -> list[Breach]:
    """Changes `draft` only if it can keep every rule. Otherwise gives those that it could not.

    A `fresh` caption is capmend's own, so more of it may be reworded or cut.
    """
    trial = Draft(draft.original, draft.edits)
    _neutralise(trial, rules)
    banned = Rules(banned=rules.banned)
    while (
        (found := breaches(banned, trial.text))
        and found[0].span
        and _unban(checker, witness, trial, found[0].span, banned, fresh)
    ):
        pass
    body = len(rules.prefix) if trial.text.startswith(rules.prefix) else 0
    if missing := [
        breach.phrase
        for breach in breaches(Rules(required=rules.required), prefixed(rules.prefix, trial.text))
    ]:
        _add(checker, witness, trial, missing, body, fresh)
    trial.change((0, len(trial.text)), prefixed(rules.prefix, trial.text, rules.required), FORCED)
    if rules.max_chars is not None and len(trial.text) > rules.max_chars:
        fitting = (text for text in _shorter(trial.text, len(rules.prefix), fresh) if keeps(rules, text))
        if shorter := next((text for text in fitting if not (fresh and _ends_on_posture(text))), None):
            trial.change((0, len(trial.text)), shorter, FORCED)
    if not (left := breaches(rules, trial.text)):
        draft.edits = trial.edits
    return left


def _neutralise(draft: Draft, rules: Rules) -> None:
    """A banned "man" becomes a person too, which is true of him where a synonym might not be."""
    before, banned = draft.text, Rules(banned=rules.banned)
    spans = {breach.span for breach in breaches(rules, before) if breach.span}
    for start, end in reversed(sentences(before) if spans else []):
        wanted = {(first - start, last - start) for first, last in spans}
        for (first, last), new in neutral_changes(before[start:end], wanted):
            if keeps(banned, new):
                draft.change((start + first, start + last), new, FORCED)
    if draft.text != before and without_doubles(before) == before:
        for edit in reversed(diff(draft.text, without_doubles(draft.text), FORCED)):
            draft.edits = chain(draft.original, draft.edits, edit)


def _unban(checker: Checker, witness: Witness, draft: Draft, span: Span, banned: Rules, fresh: bool) -> bool:
    text = draft.text
    start, end = next(sentence for sentence in sentences(text) if span[0] < sentence[1])
    sentence, place = text[start:end], (span[0] - start, min(span[1], end) - start)
    swaps = (replaced(sentence, place, word) for word in witness.synonyms(sentence, place))
    cuts = (
        without_modifier(sentence, place),
        None if _is_pictured(sentence, place[0]) else without_phrase(sentence, place[0]),
        without_predicate(sentence, place[0]),
    )
    for new in (
        *(swap for swap in swaps if _doubts(checker, witness, swap) <= _doubts(checker, witness, sentence)),
        *(_vaguer(sentence, place) if fresh else ()),
        *cuts,
    ):
        whole = text[:start] + (new or "") + text[end:]
        enough = len(whole.split()) >= (1 if fresh else LEAST_LEFT * len(draft.original.split()))
        if new is not None and enough and len(breaches(banned, whole)) < len(breaches(banned, text)):
            draft.change((start, end), new, FORCED)
            return True
    return False


def _is_pictured(sentence: str, position: int) -> bool:
    """As the cat of "a photo of a cat" and "a close up of a cat", without which nothing is said."""
    parsed = parse(sentence)
    i = parsed.widened(parsed.at(position) or 0)
    return parsed[i - 1].words == "up of" or (
        parsed[i - 1].words == "of" and parsed[i - 2].head.lemma in PICTURE
    )


def _vaguer(sentence: str, place: Span) -> Iterator[str]:
    """Not in a fixed compound: a teddy bear and a hot dog are no animals."""
    parsed = parse(sentence)
    phrase = parsed[parsed.at(place[0]) or 0]
    head = phrase.head
    fixed = len(phrase.tokens) > 1 and concreteness(f"{phrase.tokens[-2].word} {head.lemma}")
    if phrase.role == "noun" and (head.start, head.end) == place and not fixed:
        for kind in (kind for kind, words in KINDS.items() if head.lemma in words):
            yield replaced(sentence, place, kind + "s" * phrase.plural)


def _add(
    checker: Checker, witness: Witness, draft: Draft, missing: list[str], body: int, fresh: bool
) -> None:
    """As the last tags of a list, or else in front, where trigger words go.

    Never a thing that is not there. Of a name, the model cannot tell.
    """
    witness = checker.witness(witness.image) if witness.trusted else witness
    least = BELIEVED if fresh else THRESHOLD
    if any(phrase.islower() and _doubts(checker, witness, phrase, least) for phrase in missing):
        return
    text, words = draft.text, ", ".join(missing)
    if is_tag_list(parse(text.strip()).tokens) and len(sentences(text)) == 1:
        end = len(text.rstrip(" ,.\r\n"))
        draft.change((0, len(text)), f"{text[:end]}, {words}{text[end:]}", FORCED)
    elif fresh and body:  # the prefix is the sentence's own beginning
        end = len(text.rstrip(" ."))
        draft.change((0, len(text)), f"{text[:end]} ({words}){text[end:]}", FORCED)
    elif fresh:  # "Milo, a cat lying on a bed."
        draft.change((0, len(text)), prefixed(f"{words},", as_phrase(text)), FORCED)
    else:
        body += len(text[body:]) - len(text[body:].lstrip())
        draft.change((0, len(text)), f"{text[:body]}{words}, {text[body:]}", FORCED)


def _doubts(checker: Checker, witness: Witness, text: str, least: float = THRESHOLD) -> int:
    return sum(finding.doubt >= least for finding in checker.examine(witness, text).findings)


def _shorter(text: str, prefix: int, fresh: bool) -> Iterator[str]:
    """Longest first: the last sentence's clauses go, then that sentence, and so on.

    Of a fresh paragraph, only the first sentence is cut within.
    """
    for number, (start, end) in reversed(list(enumerate(sentences(text[prefix:])))):
        start, end = start + prefix, end + prefix
        yield text[:end]
        if not (fresh and number):
            yield from (text[:start] + part for part in trailing_parts(text[start:end]))


def _ends_on_posture(text: str) -> bool:
    words = [token for token in parse(text[slice(*sentences(text)[-1])]).tokens if token.tag != "PUN"]
    return any(token.lemma in POSTURES and token.tagged("V") for token in words[-1:])
