"""What EditNet and DCNet have in common: they read a draft, and may have an MSE stage."""

from abc import abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional

from capmend.models.backbone import Backbone
from capmend.models.context import Context
from capmend.models.layers import Attention, StepLinear, Words, lstm, masked_softmax
from capmend.models.pointer import Pointer, ended
from capmend.models.rows import RowLayout, Tensors
from capmend.models.settings import DecoderSettings
from capmend.text.vocabulary import PAD


class DraftLSTM(nn.Module):
    """An LSTM over whole sentences that keeps every h and every c, and skips the padding."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.word = nn.Linear(inputs, 4 * hidden)
        self.cell = StepLinear(hidden, 4 * hidden, bias=False)

    def forward(self, x: Tensor, mask: Tensor, *, backwards: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        """From x (B, N, E): h and c (B, N, H), and the last h (B, H), which is zero for an empty sentence."""
        (images, width), hidden = mask.shape, self.cell.in_features
        lengths = mask.sum(1)
        longest_first = lengths.argsort(descending=True, stable=True)
        step, rank = (torch.arange(width, device=x.device)[:, None] < lengths[longest_first]).nonzero().T
        image = longest_first[rank]
        place = image * width + (lengths[image] - 1 - step if backwards else step)

        given = self.word(x.flatten(0, 1).index_select(0, place))
        h = c = given.new_zeros(images, hidden)
        hs, cs = [h[:0]], [c[:0]]
        for t, gates in enumerate(given.split(step.bincount().tolist()) if len(step) else ()):
            h, c = lstm(self.cell(h[: len(gates)], plus=gates) if t else gates, c[: len(gates)])
            hs.append(h)
            cs.append(c)

        grid = h.new_zeros(images * width, hidden)
        h, c = (grid.index_copy(0, place, torch.cat(parts)).view(images, width, -1) for parts in (hs, cs))
        last = h[:, 0] if backwards else h[torch.arange(images, device=x.device), (lengths - 1).clamp_min(0)]
        return h, c, last


class Editor(Backbone):
    state_names = ("h1", "c1", "h2", "c2")
    alignment: Attention

    def __init__(self, settings: DecoderSettings, feature_dim: int) -> None:
        super().__init__(settings, feature_dim)
        self.mse = nn.Linear(settings.hidden, settings.hidden) if settings.mse else None
        self.pointer = Pointer(settings) if settings.pointer else None

    @abstractmethod
    def encode_text(self, x: Tensor, mask: Tensor) -> Tensors:
        """A sentence's states, and under "summary" one (B, H) vector for all of it."""

    def encode_draft(self, context: Context, words: Words) -> Tensors:
        draft = context.draft
        if draft is None:
            raise ValueError("an editor needs Context.draft")
        if not draft.shape[1]:
            draft = functional.pad(draft, (0, 1), value=PAD)
        pointer = self.pointer
        draft = ended(draft) if pointer else draft
        x, mask = words(draft), draft != PAD
        if pointer:
            support = pointer.image_support(context, draft)
            encoded = self.encode_text(x + pointer.support(support) if pointer.support else x, mask)
            encoded |= pointer.encode(draft, encoded["draft_h"], support)
        else:
            encoded = self.encode_text(x, mask)
        return {**encoded, "draft_mask": mask, "draft_keys": self.alignment.key(encoded["draft_h"])}

    def align(self, encoded: Tensors, state: Tensors, h1: Tensor, rows: RowLayout) -> tuple[Tensor, Tensors]:
        """Edit Eq. 1, and what the next state is to keep of it."""
        scores = self.alignment.scores(h1, encoded["draft_keys"], rows)
        if self.pointer:
            scores = scores + self.pointer.place(encoded, state, h1, rows)
        alpha = masked_softmax(scores, rows.take(encoded["draft_mask"]))
        return alpha, {"alignment": alpha.detach()} if self.pointer else {}

    def squared_error(self, last_hidden: Tensor, references: Tensor, words: Words) -> Tensor:
        """Edit Eqs. 11-12 for each caption. The target is not detached."""
        if self.mse is None:
            raise ValueError("this editor was built without `mse`")
        target = self.encode_text(words(references), references != PAD)["summary"]
        return (self.mse(last_hidden) - target).square().mean(1)
