"""What makes two sets of features interchangeable."""

import hashlib

from capmend.errors import CapmendError
from capmend.support.settings import Settings

EXACT = "exact"
BFLOAT16 = "bf16"
FAST = "int8-merge-1"  # a change to the fast path that moves its features needs a new name


class Fingerprint(Settings):
    encoder: str  # a Hugging Face id, a folder, or "imported:<name>"
    dim: int
    grid: int = 0  # regions a side; 0 for imported regions, whose number varies
    weights: str = ""  # a digest, equal for a copy of the encoder under another name
    preprocessing: str = ""
    method: str = EXACT

    @property
    def imported(self) -> bool:
        return self.encoder.startswith("imported:")

    @property
    def grid_shape(self) -> tuple[int, int] | None:
        return (self.grid, self.grid) if self.grid else None

    @property
    def digest(self) -> str:
        """Names the store that holds these features."""
        parts = (self.weights or self.encoder, self.dim, self.grid, self.preprocessing, self.method)
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    def require(self, found: "Fingerprint") -> None:
        """Refuse features of another encoder. Methods may differ: they compute the same thing."""
        fields = {"dim": "feature size"}
        if not (self.imported and found.imported):
            fields |= {"weights": "weights", "grid": "grid", "preprocessing": "preprocessing"}
        if differing := [name for key, name in fields.items() if getattr(self, key) != getattr(found, key)]:
            raise CapmendError(
                f"the model was trained on features of {self.encoder}, but these come from {found.encoder} "
                f"(different {', '.join(differing)})"
            )
