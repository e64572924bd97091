"""The size and make of a decoder."""

from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from capmend.support.settings import Settings

Kind = Literal["updown", "att2in", "att2all", "stackcap", "aoanet", "editnet", "dcnet"]


class DecoderSettings(Settings):
    kind: Kind = "updown"
    hidden: PositiveInt = 256
    embedding: PositiveInt = 256
    attention: PositiveInt = 128
    dropout: float = Field(0.5, ge=0, lt=1)

    # Recall, on any kind
    guide: bool = False
    slot: bool = False
    evidence: int = Field(0, ge=0)  # numbers that come with each recalled word; the paper has none

    # Editors
    visual: bool = True
    context_gate: bool = True
    soft_scma: bool = False
    mse: bool = False
    pointer: bool = False  # it can write its draft's own words; the paper's editors cannot

    # AoANet
    heads: PositiveInt = 8
    layers: int = Field(6, ge=0)

    @property
    def recalls(self) -> bool:
        return self.guide or self.slot

    @property
    def edits(self) -> bool:
        return self.kind in ("editnet", "dcnet")

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.kind == "aoanet" and self.hidden % self.heads:
            raise ValueError(f"hidden ({self.hidden}) must be a multiple of heads ({self.heads})")
        if self.kind == "dcnet" and self.hidden % 2:
            raise ValueError(f"hidden ({self.hidden}) must be even, as DCNet gives half to each direction")
        if self.mse and not self.edits:
            raise ValueError(f"mse is for editnet and dcnet, not {self.kind}")
        if self.pointer and not self.edits:
            raise ValueError(f"pointer is for editnet and dcnet, not {self.kind}")
        return self
