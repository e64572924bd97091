"""What a decoder makes of captions that it is given. Dropout is off."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import torch
from torch import Tensor

from capmend.models.context import Context, padded
from capmend.models.decoder import Stepper
from capmend.models.layers import without_dropout
from capmend.models.rows import Tensors
from capmend.text.vocabulary import END, START

EXPLAINED = ("attention", "recalled_weights", "switch", "alignment", "copy_gate")

Captions = Sequence[Sequence[int]]  # one for each image, as word ids with no start or end


def log_likelihood(decoder: Stepper, context: Context, captions: Captions) -> list[Tensor]:
    """For each caption, the log-probability of each word and then of END."""
    grid = torch.stack([log_p for log_p, _ in _steps(decoder, context, captions)], 1)
    return [row[: len(ids) + 1] for row, ids in zip(grid, captions, strict=True)]


def trace(decoder: Stepper, context: Context, captions: Captions) -> list[Tensors]:
    """For each caption, the parts of EXPLAINED that the decoder has, with a row for each word."""
    steps = [step for _, step in _steps(decoder, context, captions)]
    parts = {name: torch.stack([step[name] for step in steps], 1) for name in EXPLAINED if name in steps[0]}
    return [{name: part[i, : len(ids)] for name, part in parts.items()} for i, ids in enumerate(captions)]


@torch.no_grad()
def _steps(decoder: Stepper, context: Context, captions: Captions) -> Iterator[tuple[Tensor, Tensors]]:
    """Each step's log-probability of the next token, and its trace."""
    tokens = padded([[START, *ids, END] for ids in captions]).T.contiguous().to(context.pooled.device)
    with without_dropout(decoder):
        encoded, state = decoder.start(context)
        for previous, target in pairwise(tokens):
            log_probs, state, step = decoder.step(encoded, state, previous)
            yield log_probs.gather(1, target[:, None])[:, 0], step
