"""Captions laid out step by step with no padding, and a backbone's run over them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from capmend.decoding.sampling import draw
from capmend.models.context import padded
from capmend.models.decoder import Branch, Decoder
from capmend.models.heads import Prediction
from capmend.models.rows import RowLayout, Tensors, select
from capmend.text.vocabulary import END, START


class Packed:
    """Every caption's first token, then every second token, and so on, with the longest captions first.

    So the captions still running at any step are the leading rows of the step before.
    """

    def __init__(
        self, targets: Sequence[Sequence[int]], owners: Sequence[int], images: int, device: torch.device
    ):
        lengths = torch.tensor([len(ids) for ids in targets])
        order = lengths.argsort(descending=True, stable=True)
        grid = padded(targets)[order]
        running = torch.arange(grid.shape[1])[:, None] < lengths[order]
        step, rank = running.nonzero().T
        image = torch.tensor(owners)[order]

        self.lengths: list[int] = lengths.tolist()
        self.sizes: list[int] = running.sum(1).tolist()  # captions at each step
        self.targets = grid[rank, step].to(device)  # (T,) for T tokens in all
        self.inputs = grid[rank, step - 1].masked_fill(step == 0, START).to(device)
        self.caption = order[rank].to(device)  # (T,) which of `targets` each token is from
        self.caption_rows = RowLayout.of(image, images, device)
        self.token_rows = RowLayout.of(image[rank], images, device)

    @classmethod
    def ended(cls, captions: Sequence[Sequence[Sequence[int]]], device: torch.device) -> "Packed":
        """From image -> captions -> word ids, with END added to each."""
        targets = [[*ids, END] for group in captions for ids in group]
        return cls(targets, [i for i, group in enumerate(captions) for _ in group], len(captions), device)


@dataclass(frozen=True)
class Unrolled:
    """A backbone's run over packed captions, ready for any of its heads."""

    encoded: Tensors
    rows: RowLayout
    x: Tensor  # (T, E) the previous words
    traces: list[Tensors]  # one for each step

    def __getitem__(self, name: str) -> Tensor:
        return torch.cat([trace[name] for trace in self.traces])

    def predict(self, branch: Branch) -> Prediction:
        return branch.predict(self.encoded, {name: self[name] for name in branch.needs}, self.x, self.rows)


def unroll(
    decoder: Decoder, encoded: Tensors, state: Tensors, packed: Packed, sampling: float = 0.0
) -> Unrolled:
    """Teacher forcing. With scheduled `sampling`, that share of the input words are the model's own."""
    backbone = decoder.backbone
    state = select(state, packed.caption_rows.image)
    traces: list[Tensors] = []
    if sampling:
        xs = []
    else:
        xs = [decoder.embedding(packed.inputs)]
        known = backbone.read(encoded, xs[0], packed.token_rows).split(packed.sizes)
    for t, tokens in enumerate(packed.inputs.split(packed.sizes)):
        rows = packed.caption_rows.first(len(tokens))
        if sampling:
            if t:
                tokens = _resampled(Branch(decoder), encoded, traces[-1], xs[-1], rows, tokens, sampling)
            xs.append(decoder.embedding(tokens))
        given = backbone.read(encoded, xs[-1], rows) if sampling else known[t]
        state = {name: part[: len(tokens)] for name, part in state.items()}
        state, trace = backbone.advance(encoded, state | {"word": tokens}, given, rows)
        traces.append(trace)
    return Unrolled(encoded, packed.token_rows, torch.cat(xs), traces)


@torch.no_grad()
def _resampled(
    branch: Branch, encoded: Tensors, trace: Tensors, x: Tensor, rows: RowLayout, tokens: Tensor, share: float
) -> Tensor:
    """`tokens`, with a share of them drawn from the last step's prediction. Only those rows run the head."""
    chosen = (torch.rand(len(tokens)) < share).nonzero()[:, 0].to(tokens.device)
    if not len(chosen):
        return tokens
    rows = RowLayout(rows.images, rows.width, *select((rows.image, rows.seat), chosen))
    trace = {name: trace[name][chosen] for name in branch.needs}
    log_probs = branch.predict(encoded, trace, x[chosen], rows).log_probs()
    return tokens.index_copy(0, chosen, draw(log_probs))
