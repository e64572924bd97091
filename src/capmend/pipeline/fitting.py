"""How well a caption suits its image, and whether the trained captioner knows such images."""

import math

from capmend.pipeline.kinds import kind_of
from capmend.pipeline.parts import Parts
from capmend.text.tokenizer import tokenize
from capmend.vision.features import Features

LIKELY = 0.5  # the fit from which a caption is likelier its image's own than another's
# These are relative to a model's own training images, and were chosen on dev photos and the tuning pictures.
FOREIGN = 2.4  # the novelty from which an image is of another kind
UNUSUAL = 2.0  # from which it is too, if the encoder's text side sees no photo in it
REMOTE = 0.02  # the rank under which it is too, if its caption also fits poorly
DIGITS = 3


def fit(parts: Parts, image: Features, text: str) -> float:
    if parts.cloze and parts.cloze.embed:
        return round(parts.cloze.fit(image, text), DIGITS) if text.strip() else 0.0
    return round(math.exp(parts.generator.look([image]).likelihood([tokenize(text)])[0]), DIGITS)


def fits_poorly(parts: Parts, suited: float) -> bool:
    """Only the fit from an encoder's text side is calibrated."""
    return bool(parts.embed) and suited < LIKELY


def is_strange(parts: Parts, image: Features, suited: float) -> bool:
    """Given the fit of the trained captioner's caption. What is like taught images gets their captions."""
    novelty = parts.familiarity.novelty(image.pooled)
    strange = (
        novelty >= FOREIGN
        or (fits_poorly(parts, suited) and parts.familiarity.rank(image.pooled) < REMOTE)
        or (novelty >= UNUSUAL and parts.embed is not None and kind_of(image.pooled, parts.embed).no_photo)
    )
    return strange and not (parts.taught and parts.taught.near(image).copies)
