"""Searching captions with the matcher: a shortlist by one vector a caption, then exact scores."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from capmend.recall.bags import Bags
from capmend.recall.codes import Codes, largest
from capmend.recall.matcher import CaptionMatcher, token_table
from capmend.recall.memory import Memory, Tokens
from capmend.recall.retrieval import Found
from capmend.recall.settings import MatcherSize
from capmend.support.arrays import from_json, load_arrays, save_arrays, to_json

VERSION = 1
FILE = "matcher.safetensors"
CHUNK = 512  # captions read at once


@dataclass(eq=False)
class CaptionIndex:
    """The retriever whose units are single captions.

    A caption's vector depends on the image (Eq. 4). The shortlist uses its vector for the mean image.
    """

    matcher: CaptionMatcher
    memory: Memory
    tokens: np.ndarray
    vectors: Codes
    bags: Bags
    shortlist: int

    def __post_init__(self) -> None:
        self.entry = np.repeat(np.arange(len(self.memory)), self.memory.bags.sizes)

    @classmethod
    @torch.no_grad()
    def build(cls, matcher: CaptionMatcher, memory: Memory, tokens: Tokens, shortlist: int) -> "CaptionIndex":
        """`tokens` are those that `memory` was built from."""
        flat = [caption for captions in tokens for caption in captions]
        table = token_table(flat)
        _, query = matcher.eval().see(matcher.mean[None])
        parts = [
            Codes.of(matcher.caption_vectors(matcher.read(table[i : i + CHUNK]), query).cpu().numpy())
            for i in range(0, len(table), CHUNK)
        ]
        return cls(matcher.cpu(), memory, table, Codes.join(parts), Bags.of([c] for c in flat), shortlist)

    def extended(self, memory: Memory, tokens: Tokens) -> "CaptionIndex":
        more = self.build(self.matcher, memory, tokens, self.shortlist)
        table, vectors = np.vstack([self.tokens, more.tokens]), Codes.join([self.vectors, more.vectors])
        return CaptionIndex(self.matcher, memory, table, vectors, self.bags + more.bags, self.shortlist)

    @torch.no_grad()
    def search(self, pooled: np.ndarray, digests: np.ndarray, count: int) -> Found:
        """Each image is scored on its own, so that no batch changes its result."""
        seen = [self.matcher.see(vector[None]) for vector in torch.tensor(pooled, dtype=torch.float32)]
        rough = Codes.of(torch.cat([f for f, _ in seen]).numpy()).dot(self.vectors)
        for row, digest in zip(rough, digests, strict=True):
            for entry in np.flatnonzero(self.memory.digests == digest):
                row[slice(*self.entry.searchsorted([entry, entry + 1]))] = -np.inf
        shortlist = Found.best(rough, max(self.shortlist, 2 * count))
        exact = np.stack(
            [
                (self.matcher.caption_vectors(self.matcher.read(self.tokens[units]), query) @ f[0]).numpy()
                for units, (f, query) in zip(shortlist.units, seen, strict=True)
            ]
        )
        exact[shortlist.similarity == -np.inf] = -np.inf
        best = largest(exact, count)
        return Found(np.take_along_axis(shortlist.units, best, 1), np.take_along_axis(exact, best, 1))

    def locate(self, unit: int) -> tuple[int, slice]:
        entry = int(self.entry[unit])
        place = unit - int(self.entry.searchsorted(entry))
        return entry, slice(place, place + 1)

    def save(self, folder: Path) -> None:
        arrays = {f"matcher.{name}": tensor.numpy() for name, tensor in self.matcher.state_dict().items()}
        arrays |= {
            "settings": to_json(self.matcher.settings.model_dump(include=set(MatcherSize.model_fields))),
            "tokens": self.tokens,
        }
        save_arrays(folder / FILE, arrays | vars(self.bags) | self.vectors.arrays, version=VERSION)

    @classmethod
    def load(cls, folder: Path, memory: Memory, shortlist: int) -> "CaptionIndex":
        arrays, _ = load_arrays(folder / FILE, VERSION)
        settings = MatcherSize(**from_json(arrays["settings"]))
        vocab_size, feature_dim = len(arrays["matcher.embedding.weight"]), len(arrays["matcher.mean"])
        matcher = CaptionMatcher(settings, vocab_size, feature_dim)
        weights = {name: torch.tensor(arrays[f"matcher.{name}"]) for name in matcher.state_dict()}
        matcher.load_state_dict(weights)
        bags = Bags(arrays["offsets"], arrays["words"], arrays["counts"], arrays["sizes"])
        vectors = Codes(arrays["codes"], arrays["scales"])
        return cls(matcher.eval(), memory, arrays["tokens"], vectors, bags, shortlist)


@torch.no_grad()
def exact_scores(matcher: CaptionMatcher, pooled: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """Eq. 7 for every image (I, D) and every caption of a `token_table`."""
    images = torch.tensor(pooled, dtype=torch.float32, device=matcher.mean.device)
    seen = [matcher.see(part) for part in images.split(128)]
    columns = []
    for i in range(0, len(tokens), CHUNK // 4):
        read = matcher.read(tokens[i : i + CHUNK // 4])
        columns.append(torch.cat([matcher.similarities(*part, read) for part in seen]).cpu())
    return torch.cat(columns, 1).numpy()
