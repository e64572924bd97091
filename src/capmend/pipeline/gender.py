"""A written caption gives a person's gender only if that was taught, or the image is firm evidence of it."""

from capmend.pipeline.parts import Parts
from capmend.results import Rules
from capmend.text.neutral import FEMALE, GENDERED, neutral
from capmend.text.rules import breaches
from capmend.text.tokenizer import tokenize
from capmend.vision.features import Features

CUES = {False: ("man", "men", "boy", "boys"), True: ("woman", "women", "girl", "girls")}  # by whether female
FIRM = 0.75  # the lead of one gender's best cue, in the lexicon's z-scores; chosen on 400 dev photos
TAUGHT = 0.5  # the share of close taught captions from which their word is evidence


def without_guesses(parts: Parts, image: Features, text: str, rules: Rules, *, alt: bool = False) -> str:
    """In `alt` text, only what was taught counts. Words that the rules ask for always stay.

    An image can be firm evidence of one gender at most, so "a man and a woman" becomes "two people".
    """
    found = breaches(Rules(neutral=True, prefix=rules.prefix, required=rules.required), text)
    said = {breach.span: breach.phrase.lower() in FEMALE for breach in found if breach.span}
    if not said:
        return text
    known = _taught(parts, image) | _genders(tokenize(" ".join([rules.prefix, *rules.required])))
    if not alt:
        known |= _seen(parts, image)
    return text if known >= set(said.values()) else neutral(text, said)


def _genders(words: list[str]) -> set[bool]:
    return {word in FEMALE for word in words if word in GENDERED}


def _taught(parts: Parts, image: Features) -> set[bool]:
    if not parts.taught:
        return set()
    near = parts.taught.near(image)
    usual = [word for word in GENDERED if near.belongs and near.vote(word) >= TAUGHT]
    own = near.entry.uses if near.entry else ()
    return _genders([*usual, *own, *(name.stand_in for name in near.names())])


def _seen(parts: Parts, image: Features) -> set[bool]:
    """A model of imported features has no lexicon to ask, and writes what its own captions taught it."""
    lexicon, vocabulary = parts.base.first.recaller.lexicon, parts.base.vocabulary
    if lexicon is None:
        return set(CUES)
    scores = lexicon.scores(image.pooled[None])[0]
    best = {female: scores[vocabulary.encode(cues)].max() for female, cues in CUES.items()}
    return {female for female in CUES if best[female] - best[not female] >= FIRM}
