"""What checking asks of a vision-language model."""

from collections.abc import Sequence
from typing import Protocol

from PIL import Image


class View(Protocol):
    """One image, encoded once."""

    def ask(self, questions: Sequence[str]) -> list[float | None]:
        """The log-odds of yes against no, or None where the model gave neither."""

    def score(self, texts: Sequence[tuple[str, str]]) -> list[float] | None:
        """For each beginning of a description and its sequel, the sequel's log-probability.

        None from a model that cannot score text.
        """

    def suggest(self, beginnings: Sequence[str], count: int) -> list[list[str]]:
        """The likeliest next words after each beginning of a description. Empty if the model cannot say."""


class VisionLanguageModel(Protocol):
    size: int  # the side, in pixels, down to which a picture may be reduced
    parallel: int  # how many images it can work on at once
    multilingual: bool  # whether captions in other languages are put to it

    @property
    def identity(self) -> str:
        """Changes with anything that could change an answer."""

    def look(self, picture: Image.Image) -> View: ...
