"""Taught images, as they are stored in a model's folder."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from capmend.errors import CapmendError
from capmend.support.arrays import checksum, from_json, load_arrays, save_arrays, to_json
from capmend.teaching.wording import places
from capmend.text.tokenizer import tokenize
from capmend.vision.fingerprint import Fingerprint

VERSION = 2  # 1 had no `declared` or `denied`, and every entry had a caption
FILE = "taught.safetensors"
FIELDS = ("key", "name", "source", "captions", "said", "expected", "declared", "denied")


class Declared(NamedTuple):
    """What the user has said that a word means."""

    spelling: str
    individual: bool
    stand_in: str = ""  # the word that it replaces, if that was given

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(tokenize(self.spelling))


@dataclass(frozen=True, eq=False)
class TaughtImage:
    key: str  # the image's content key
    pooled: np.ndarray
    name: str  # the image's file name
    source: str  # the data set that it came from
    captions: Sequence[str]  # as typed; none, if the image only shows a declared word or is a counter-example
    said: str  # the untaught model's own caption
    expected: dict[str, float]  # each word's share of the captions that the untaught model recalls
    declared: Sequence[Declared] = ()
    denied: Sequence[str] = ()  # the words to which it is a counter-example

    @cached_property
    def denied_words(self) -> set[tuple[str, ...]]:
        return {tuple(tokenize(spelling)) for spelling in self.denied}

    @cached_property
    def tokens(self) -> list[list[str]]:
        return [tokenize(caption) for caption in self.captions]

    @cached_property
    def said_tokens(self) -> list[str]:
        return tokenize(self.said)

    @cached_property
    def uses(self) -> Counter[str]:
        """How many of the captions use each word."""
        return Counter(word for words in self.tokens for word in dict.fromkeys(words))

    def has(self, spelling: str) -> bool:
        """Whether a caption has these words, or the image was declared to show them."""
        words = tuple(tokenize(spelling))
        written = any(places(words, tokens) for tokens in self.tokens)
        return written or any(each.words == words for each in self.declared)

    def surprises(self, word: str) -> bool:
        return word not in self.expected and word not in self.said_tokens


def read_entries(folder: Path, fingerprint: Fingerprint | None = None) -> list[TaughtImage]:
    """With `fingerprint`, entries that another encoder saw are refused."""
    if not (folder / FILE).exists():
        return []
    arrays, _ = load_arrays(folder / FILE, VERSION)
    if fingerprint:
        try:
            fingerprint.require(Fingerprint(**from_json(arrays["fingerprint"])))
        except CapmendError as error:
            raise CapmendError(
                f"{folder} was taught under another encoder; run `capmend memory remove --all`, and add again"
            ) from error
    rows = zip(arrays["pooled"].astype(np.float32), from_json(arrays["entries"]), strict=True)
    return [
        TaughtImage(
            pooled=pooled, **fields | {"declared": [Declared(*d) for d in fields.get("declared", ())]}
        )
        for pooled, fields in rows
    ]


def write_entries(folder: Path, entries: Sequence[TaughtImage], fingerprint: Fingerprint) -> None:
    """One file, replaced whole, so that a reader sees the old entries or the new."""
    if not entries:
        (folder / FILE).unlink(missing_ok=True)
        return
    arrays = {
        "pooled": np.array([entry.pooled for entry in entries], np.float16),
        "entries": to_json([{name: getattr(entry, name) for name in FIELDS} for entry in entries]),
        "fingerprint": to_json(fingerprint.model_dump()),
    }
    save_arrays(folder / FILE, arrays | {"crc32": checksum(arrays)}, version=VERSION)
