"""What checking and drafting ask of a vision-language model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from PIL import Image

DESCRIBE = "Describe the image in detail."


@dataclass(frozen=True)
class Prompt:
    """A server can only be asked for its `beginning`, and takes neither `avoided` nor `enough`."""

    request: str
    most_tokens: int
    beginning: str = ""  # of the reply
    avoided: frozenset[str] = frozenset()  # words; those that are one token are never written
    enough: Callable[[str], bool] = lambda reply: False  # whether the rest of a reply would go unused


class Reply(NamedTuple):
    text: str
    finished: bool  # whether the model itself ended it
    chances: tuple[float, ...] = ()  # of each token, from a model that runs here


class Passage(NamedTuple):
    """Part of a reply to `request`. The `sequel` starts with its space, if it has one."""

    beginning: str
    sequel: str
    request: str = DESCRIBE


class Reading(NamedTuple):
    """What a model makes of a passage."""

    log_prob: float  # of the sequel, given the beginning
    likely: dict[str, float]  # the likeliest words after the beginning, in lower case, with theirs


class Objection(NamedTuple):
    """A model holds a caption's words at `span` to be false, and would write `new`, which may be empty."""

    span: tuple[int, int]
    new: str


class View(Protocol):
    """One image, encoded once."""

    def ask(self, questions: Sequence[str]) -> list[float | None]:
        """The log-odds of yes against no, or None where the model gave neither."""

    def read(self, passages: Sequence[Passage]) -> list[Reading] | None:
        """None from a model that cannot score a given text."""

    def critique(self, caption: str) -> list[Objection] | None:
        """The false phrases of a caption. None from a model that proofreads it with `read` instead."""


class VisionLanguageModel(Protocol):
    size: int  # the side, in pixels, down to which a picture may be reduced
    parallel: int  # how many images it can work on at once
    batch: int  # how many replies it gains by writing side by side
    multilingual: bool  # whether captions in other languages are put to it
    floor: float  # the least log-odds that `ask` gives: the firmest no that the model earned in its test

    @property
    def identity(self) -> str:
        """Changes with anything that could change an answer."""

    def look(self, picture: Image.Image) -> View: ...

    def write(self, views: Sequence[Any], prompts: Sequence[Prompt]) -> list[Reply]:
        """The likeliest reply to each prompt, given a view that `look` made. None depends on the others."""
