"""The trained captioner as a drafter: recall, draft and edit, and search again if a rule is broken."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from capmend.checking.checker import Checker
from capmend.checking.enforcing import BELIEVED
from capmend.checking.witness import Witness
from capmend.drafting.generator import Request, Written
from capmend.errors import CapmendError
from capmend.pipeline.drafter import rated, ruled
from capmend.pipeline.gender import without_guesses
from capmend.pipeline.parts import Parts
from capmend.results import Alternative, Caption, Rules
from capmend.teaching.revising import revise
from capmend.text.concreteness import concreteness
from capmend.text.english import ARTICLES, is_content
from capmend.text.inflection import can_be, inflections
from capmend.text.parsing import Phrase, parse
from capmend.text.rules import breaches, continues, keeps
from capmend.text.tokenizer import tokenize
from capmend.vision.features import Features

CHOICES = 8  # captions that are searched for under house rules


@dataclass(frozen=True)
class TrainedDrafter:
    parts: Parts
    request: Request
    edit: bool
    explain: bool

    @property
    def rules(self) -> Rules:
        return self.request.rules or Rules()

    def caption(self, images: Sequence[Features]) -> list[Caption]:
        """It first writes without the rules, since a model that must avoid a true word writes a false one."""
        parts, rules = self.parts, self.rules
        edit = self.edit and parts.generator.redrafts
        free = replace(self.request, rules=Rules(prefix=rules.prefix) if continues(rules.prefix) else None)
        recalled = parts.generator.look(images)
        drafts = recalled.write(replace(free, n_best=1) if edit else free)
        words = [draft.words for draft in drafts]
        written = recalled.write(free, words) if edit else drafts
        edited = [each.words for each in written] if self.edit else None
        explanations = recalled.explain(words, edited) if self.explain else [None] * len(images)
        rows = []
        for image, draft, final, explanation in zip(images, drafts, written, explanations, strict=True):
            best = self._worded(image, final, free)
            if not all(keeps(rules, each.caption) for each in best):
                best = self._chosen(image, best, self._searched(image, best, draft.words if edit else None))
            row = Caption(
                caption=best[0].caption,
                draft=draft.text if self.edit else best[0].caption,
                alternatives=best if self.request.n_best > 1 else (),
                explanation=explanation,
            )
            rows.append(rated(parts, image, row, rules))
        return rows

    def _searched(
        self, image: Features, free: Sequence[Alternative], draft: list[str] | None
    ) -> Sequence[Alternative]:
        """More captions, under those rules that the search can keep. A label or a name is added later."""
        rules, generator = self.rules, self.parts.generator
        known = [each for each in rules.required if all(w in generator.vocabulary for w in tokenize(each))]
        prefix = rules.prefix if continues(rules.prefix) else ""
        searched = Rules(banned=rules.banned, required=tuple(known), prefix=prefix, max_chars=rules.max_chars)
        if all(keeps(searched, each.caption) for each in free):
            return ()
        request = replace(self.request, rules=searched, n_best=max(self.request.n_best, CHOICES))
        try:
            written = generator.look([image]).write(request, None if draft is None else [draft])
        except CapmendError:  # it found none
            return ()
        return self._worded(image, written[0], request)

    def _worded(self, image: Features, written: Written, request: Request) -> tuple[Alternative, ...]:
        def worded(text: str) -> str:
            return without_guesses(self.parts, image, text, self.rules) if self.edit else text

        return _reworded(self.parts, image, written, request, worded)

    def _chosen(
        self, image: Features, free: Sequence[Alternative], searched: Sequence[Alternative]
    ) -> tuple[Alternative, ...]:
        """The captions that lose the least in keeping the rules. Each keeps the score of its original."""
        parts, rules, good = self.parts, self.rules, dict[str, Alternative]()
        # The vision-language model is opened only for rules that can bring in a claim.
        common = " ".join(filter(str.islower, rules.required))
        risky = rules.banned or any(map(concreteness, tokenize(common)))
        checker = replace(parts.quick_checker, vlm=parts.vlm if risky and image.picture else None)
        witness = checker.witness(image, parts.trusted(image))
        fixed = {each: ruled(checker, witness, each.caption, rules) for each in (*free, *searched)}
        said = " ".join(each.caption for each in free)

        def merit(each: Alternative) -> tuple[int, int]:
            """A required word that the captioner has placed beats one that stands in front."""
            unplaced = breaches(Rules(required=rules.required), each.caption)
            return -len(unplaced), len(_forms(fixed[each]) & _content(free[0].caption))

        for each in sorted(fixed, key=merit, reverse=True):
            wanted = len(good) < self.request.n_best and fixed[each] not in good and keeps(rules, fixed[each])
            if wanted and (each in free or _is_sound(checker, witness, each.caption, said, rules)):
                good[fixed[each]] = replace(each, caption=fixed[each])
        best = sorted(good.values(), key=lambda each: -each.score)
        return tuple(best) or (replace(free[0], caption=fixed[free[0]]),)


def within_rules(
    parts: Parts, image: Features, written: Written, request: Request
) -> tuple[Alternative, ...]:
    """The editors' n best rewrites, in taught words. Each keeps the house rules, or is left out."""
    checker, rules = parts.quick_checker, request.rules or Rules()
    fixed = partial(ruled, checker, checker.witness(image), rules=rules)
    return tuple(x for x in _reworded(parts, image, written, request, fixed) if keeps(rules, x.caption))


def _reworded(
    parts: Parts, image: Features, written: Written, request: Request, change: Callable[[str], str]
) -> tuple[Alternative, ...]:
    """In taught words, and then changed. Captions that read alike become one."""
    options, found = written.alternatives, dict[str, Alternative]()
    if parts.taught:
        options = revise(parts.taught.near(image), options, request.rules or Rules())
    for each in options:
        found.setdefault(text := change(each.caption), replace(each, caption=text))
    return tuple(found.values())[: request.n_best]


def _is_sound(checker: Checker, witness: Witness, text: str, free: str, rules: Rules) -> bool:
    """Whether a caption that rules have forced is English, and all that it adds to `free` is believed."""
    usual = " ".join([free, *rules.required]).lower()
    if not all(_is_english(p, usual) for p in parse(text).phrases if p.tokens[0].word in ARTICLES):
        return False
    new = _content(text) - _forms(free)
    findings = checker.examine(witness, text).findings if new else []
    return all(f.doubt < BELIEVED for f in findings if new & _content(text[slice(*f.claim.span)]))


def _is_english(phrase: Phrase, usual: str) -> bool:
    """Not "a black and white", where "dog" is banned, nor "a street table", where "street" is required."""
    if len(phrase.compound) > 1:
        pair = " ".join(token.word for token in phrase.compound[-2:])
        return pair in usual or bool(concreteness(pair))
    nouns = {other.head.word for other in parse(usual).phrases if other.role == "noun"}
    return phrase.head.word in nouns or (phrase.role == "noun" and not can_be("ADJ", phrase.head.word))


def _content(text: str) -> set[str]:
    return {word for word in tokenize(text) if is_content(word)}


def _forms(text: str) -> set[str]:
    return {form for word in tokenize(text) for form in inflections(word)}
