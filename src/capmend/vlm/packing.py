"""Many short token sequences as one, in which a shared beginning is computed once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

Tokens = tuple[int, ...]
PACK = 192  # tokens; attention within a pack is quadratic, and the linear layers gain nothing beyond this


@dataclass
class Pack:
    """A prefix tree, laid out flat. Each node sees only itself and its ancestors."""

    nodes: dict[Tokens, int] = field(default_factory=dict)  # by the path that leads to each

    def add(self, sequence: Tokens) -> None:
        for end in range(1, len(sequence) + 1):
            self.nodes.setdefault(sequence[:end], len(self.nodes))

    @property
    def tokens(self) -> np.ndarray:
        return np.array([path[-1] for path in self.nodes])

    @property
    def depths(self) -> np.ndarray:
        return np.array([len(path) - 1 for path in self.nodes])

    @property
    def visible(self) -> np.ndarray:
        """(nodes, nodes), true where the row's node attends to the column's."""
        seen = np.eye(len(self.nodes), dtype=bool)
        for path, node in self.nodes.items():
            if len(path) > 1:
                seen[node] |= seen[self.nodes[path[:-1]]]
        return seen


def packs(sequences: Sequence[Tokens]) -> Iterator[Pack]:
    """Sorting puts the sequences that begin alike into one pack."""
    pack = Pack()
    for sequence in sorted(set(sequences)):
        if len(pack.nodes) >= PACK and sequence[:-1] not in pack.nodes:
            yield pack
            pack = Pack()
        pack.add(sequence)
    if pack.nodes:
        yield pack
