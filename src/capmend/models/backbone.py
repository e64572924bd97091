"""The recurrent core of a decoder: everything between the previous word and the output layer."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from capmend.models.context import Context
from capmend.models.layers import Words
from capmend.models.pointer import Pointer
from capmend.models.rows import RowLayout, Tensors
from capmend.models.settings import DecoderSettings

StateAndTrace = tuple[Tensors, Tensors]


class Backbone(nn.Module, ABC):
    """A model's equations, split by how often each has to run: an image, a word, or a step."""

    state_names: tuple[str, ...]  # each is (n, hidden), and starts at zero
    output_sizes: tuple[int, ...]  # of each stage that predicts words, coarse to fine
    pointer: Pointer | None

    def __init__(self, settings: DecoderSettings, feature_dim: int) -> None:
        super().__init__()
        self.output_sizes = (settings.hidden,)
        self.pointer = None

    @abstractmethod
    def encode(self, context: Context, words: Words) -> Tensors:
        """All that is computed once an image, each tensor (B, ...)."""

    @abstractmethod
    def read(self, encoded: Tensors, x: Tensor, rows: RowLayout) -> Tensor:
        """All that depends on the previous word `x` but not on the state. Training runs all steps at once."""

    @abstractmethod
    def advance(self, encoded: Tensors, state: Tensors, given: Tensor, rows: RowLayout) -> StateAndTrace:
        """One step from what `read` gave: the next state, and a trace.

        `state` comes with the previous word's id under "word". The trace's "hidden" enters the output layer.
        Coarser stages add "hidden0", "hidden1" and so on.
        """
