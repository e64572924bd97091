"""What goes into and comes out of `Model.caption`, `Model.check`, `Model.edit` and `train`."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Rules:
    """House rules for the captions that are written or mended."""

    banned: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    prefix: str = ""
    max_chars: int | None = None
    neutral: bool = False  # people have no gender

    def __post_init__(self) -> None:
        for name in ("banned", "required"):  # one word, or a list of them, will do as well
            words = getattr(self, name)
            object.__setattr__(self, name, (words,) if isinstance(words, str) else tuple(words))


@dataclass(frozen=True, kw_only=True)
class Alternative:
    """One of the n best captions. `score` is its log-probability, after any length penalty."""

    caption: str
    score: float


@dataclass(frozen=True, kw_only=True)
class Recalled:
    """A memory entry that was recalled. The starter's entries have words, but no captions or source."""

    similarity: float
    words: tuple[str, ...]
    captions: tuple[str, ...] = ()
    source: str | None = None


@dataclass(frozen=True, kw_only=True)
class Trace:
    """What one decoder did at each word that it wrote. Parts that it lacks are None."""

    words: tuple[str, ...]
    attention: list[list[float]] | None = None  # word × region, the grid row by row
    recalled_words: tuple[str, ...] = ()
    recalled_weights: list[list[float]] | None = None  # word × recalled word
    switch: list[float] | None = None  # the share of each word that came from the slot
    draft_words: tuple[str, ...] = ()
    alignment: list[list[float]] | None = None  # word × draft word; SCMA copies the largest
    copy_gate: list[float] | None = None  # the gate's mean at each word


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """The data behind the papers' figures."""

    recalled: tuple[Recalled, ...]
    captioner: Trace | None
    editor: Trace | None
    grid: tuple[int, int] | None = None  # the rows and columns of the regions; None for a detector's boxes


@dataclass(frozen=True, kw_only=True)
class Caption:
    """A caption, and the draft that it was edited from."""

    caption: str
    draft: str
    alternatives: tuple[Alternative, ...] = ()
    explanation: Explanation | None = None
    drafter: str = "captioner"  # the trained one; or "vlm"; or "blank", for a picture of one colour
    fit: float = 0.0  # how well `caption` fits the image, from 0 to 1
    unsure: bool = False  # whether a person should look at it
    note: str | None = None  # the rules that it breaks, where no good caption keeps them


@dataclass(frozen=True, kw_only=True)
class Edit:
    """`original[span[0]:span[1]]`, which is `old`, becomes `new`. Spans count code points."""

    span: tuple[int, int]
    old: str
    new: str
    confidence: float
    kind: str = "repair"  # or "taught", which puts in a word of the user's and says nothing against the old


@dataclass(frozen=True, kw_only=True)
class Fix:
    """What would put a claim right: the caption's text at `span` becomes `new`, which may be empty."""

    span: tuple[int, int]
    new: str


@dataclass(frozen=True, kw_only=True)
class Claim:
    """Something that a caption asserts of its image, in the words at `span`."""

    span: tuple[int, int]
    text: str
    kind: str  # object, attribute, count, action, relation, text or sentence
    doubt: float  # the chance that it is false
    doubted: bool  # whether that reaches the threshold
    reasons: tuple[str, ...] = ()  # the evidence on a doubted claim, in plain words
    fix: Fix | None = None  # only a doubted claim has one


@dataclass(frozen=True, kw_only=True)
class Checked:
    """A caption and its claims. Where it could not be checked, `note` says why and `doubt` is None."""

    caption: str
    doubt: float | None  # from 0 to 1, for ranking captions of any length
    claims: tuple[Claim, ...] = ()
    note: str | None = None


@dataclass(frozen=True, kw_only=True)
class Edited:
    """A mended caption. Applying `edits` to `original` gives `caption`."""

    original: str
    caption: str
    edits: tuple[Edit, ...]
    fit: float  # how well `original` fits the image, from 0 to 1; if it is empty, how well `caption` does
    flagged: bool = False  # wholly wrong, or unable to keep the rules: left as it was, with a `suggestion`
    suggestion: str | None = None
    alternatives: tuple[Alternative, ...] = ()
    explanation: Explanation | None = None
    doubt: float | None = None  # this, `claims` and `note` are of `original`, as in `Checked`
    claims: tuple[Claim, ...] = ()
    note: str | None = None


@dataclass(frozen=True, kw_only=True)
class Trained:
    """A finished training run."""

    folder: Path
    scores: dict[str, dict[str, float]]  # system → coco-caption's keys and scale, on the dev split
    problems: tuple[str, ...]  # inputs that could not be read, and were left out
