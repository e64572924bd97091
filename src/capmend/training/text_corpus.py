"""Captions without images, for the captioner and DCNet to read."""

import gzip
import json
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from capmend.errors import CapmendError
from capmend.text.tokenizer import tokenize
from capmend.text.vocabulary import Vocabulary

ENDINGS = (".jsonl", ".jsonl.gz", ".txt", ".txt.gz")


class TextCorpus:
    """A line of a `.txt` file is a caption. A line of `.jsonl` is one image's `{"captions": [...]}`."""

    def __init__(self, path: Path) -> None:
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        files = [file for file in files if file.name.lower().endswith(ENDINGS)]
        self.groups = [captions for file in files for captions in _read(file)]
        if not any(tokenize(caption) for captions in self.groups for caption in captions):
            raise CapmendError(f"{path} has no captions in a file that ends in {', '.join(ENDINGS)}")

    def encoded(self, vocabulary: Vocabulary, max_words: int) -> list[list[list[int]]]:
        """Image → captions → ids. One that is too long is left out: cut, it would not be English."""
        groups = (
            [vocabulary.encode(words) for words in map(tokenize, captions) if 0 < len(words) <= max_words]
            for captions in self.groups
        )
        if encoded := [captions for captions in groups if captions]:
            return encoded
        raise CapmendError(f"every caption of the text is longer than text.max_words, which is {max_words}")


def _read(path: Path) -> Iterator[Sequence[str]]:
    name = path.name.lower()
    try:
        data = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
        lines = data.decode("utf-8-sig").split("\n")
    except (OSError, EOFError, zlib.error, UnicodeDecodeError) as error:
        raise CapmendError(f"{path} cannot be read as UTF-8 text: {error}") from None
    plain = name.removesuffix(".gz").endswith(".txt")
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield [line] if plain else _captions(line, f"{path}, line {number}")


def _captions(line: str, place: str) -> Sequence[str]:
    try:
        captions = json.loads(line)["captions"]
    except (ValueError, KeyError, TypeError):
        captions = None
    if not isinstance(captions, list) or not all(isinstance(caption, str) for caption in captions):
        raise CapmendError(f'{place}: expected {{"captions": ["...", "..."]}}')
    return captions
