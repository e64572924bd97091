"""What is recalled, and how."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from capmend.support.settings import Settings

EVIDENCE = 5  # the numbers that come with each recalled word: `DecoderSettings.evidence`


class RecallSettings(Settings):
    retriever: Literal["nearest", "matcher"] = "nearest"
    k: PositiveInt = 48  # images, or for the matcher captions
    pool: NonNegativeInt = 64  # training draws its k from this many; k or fewer means no drawing
    temperature: PositiveFloat = 0.1  # of the softmax that turns similarities into weights
    max_words: PositiveInt = 40
    lexicon_words: NonNegativeInt = 8  # how many of them may come from the lexicon alone, if there is one
    function_words: bool = False
    shortlist: PositiveInt = 64  # the captions that the matcher scores exactly


class MatcherSize(Settings):
    """The paper has 512 for `embedding` and `hidden`, and no dropout."""

    embedding: PositiveInt = 128
    hidden: PositiveInt = 128  # of each direction; the joint space has twice as many
    attention: PositiveInt = 32
    dropout: float = Field(0.2, ge=0, lt=1)
