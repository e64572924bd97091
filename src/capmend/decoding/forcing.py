"""What a decoder makes of captions that it is given. Dropout is off."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

import torch
from torch import Tensor

from capmend.decoding.packing import Packed, unroll
from capmend.models.context import Context, padded
from capmend.models.decoder import Branch, Decoder, Stepper
from capmend.models.ensemble import Ensemble
from capmend.models.layers import without_dropout
from capmend.models.rows import Tensors, select
from capmend.text.vocabulary import END, START

EXPLAINED = ("attention", "recalled_weights", "switch", "alignment", "copy_gate")

Captions = Sequence[Sequence[Sequence[int]]]  # image -> captions -> word ids, with no start or end


def log_likelihood(decoder: Stepper, context: Context, captions: Captions) -> list[list[Tensor]]:
    """image -> captions -> the log-probability of each word and then of END."""
    if not any(captions):
        return [[] for _ in captions]
    with without_dropout(decoder):
        flat = iter(_log_likelihood(decoder, context, captions))
    return [list(islice(flat, len(group))) for group in captions]


def _log_likelihood(decoder: Stepper, context: Context, captions: Captions) -> list[Tensor]:
    if isinstance(decoder, Ensemble):
        members = [_log_likelihood(member, context, captions) for member in decoder.decoders]
        return list(decoder.mix(map(torch.cat, members)).split([len(part) for part in members[0]]))
    if isinstance(decoder, Decoder):
        packed = Packed.ended(captions, context.pooled.device)
        prediction = unroll(decoder, *decoder.start(context), packed).predict(Branch(decoder))
        return list(packed.unpack(prediction.at(packed.targets[:, None])[0][:, 0]))
    width = max(map(len, captions))
    seats = [group[k] if k < len(group) else () for group in captions for k in range(width)]
    grid = torch.stack([log_p for log_p, _ in _steps(decoder, context, seats)], 1)
    return [
        grid[i * width + k, : len(ids) + 1] for i, group in enumerate(captions) for k, ids in enumerate(group)
    ]


@torch.no_grad()
def trace(decoder: Stepper, context: Context, captions: Sequence[Sequence[int]]) -> list[Tensors]:
    """For one caption an image: the parts of EXPLAINED that the decoder has, with a row for each word."""
    if not captions:
        return []
    with without_dropout(decoder):
        steps = [step for _, step in _steps(decoder, context, captions)]
    parts = {name: torch.stack([step[name] for step in steps], 1) for name in EXPLAINED if name in steps[0]}
    return [{name: part[i, : len(ids)] for name, part in parts.items()} for i, ids in enumerate(captions)]


def _steps(
    decoder: Stepper, context: Context, captions: Sequence[Sequence[int]]
) -> Iterator[tuple[Tensor, Tensors]]:
    """Each step's log-probability of the next token, and its trace, for equally many captions an image."""
    images, device = len(context.pooled), context.pooled.device
    tokens = padded([[START, *ids, END] for ids in captions]).T.contiguous().to(device)
    encoded, state = decoder.start(context)
    state = select(state, torch.arange(images, device=device).repeat_interleave(len(captions) // images))
    for previous, target in pairwise(tokens):
        log_probs, state, step = decoder.step(encoded, state, previous)
        yield log_probs.gather(1, target[:, None])[:, 0], step
