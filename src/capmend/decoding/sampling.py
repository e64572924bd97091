"""Greedy and random decoding."""

from typing import Any

import torch
from torch import Tensor

from capmend.models.context import Context
from capmend.models.decoder import Stepper
from capmend.models.layers import without_dropout
from capmend.models.rows import select
from capmend.text.vocabulary import END, PAD, START, UNK

NEVER_WRITTEN = [PAD, START, UNK]


def draw(logits: Tensor) -> Tensor:
    """A sample from each row's softmax, for one random number a row where `multinomial` takes one a word."""
    cumulative = logits.softmax(1).cumsum_(1)
    point = (1 - torch.rand_like(cumulative[:, :1])) * cumulative[:, -1:]  # never exactly 0
    return torch.searchsorted(cumulative, point)[:, 0].clamp_max_(logits.shape[1] - 1)


@torch.no_grad()
def roll_out(
    decoder: Stepper,
    encoded: Any,
    state: Any,
    tokens: Tensor,
    *,
    count: int,
    max_words: int,
    temperature: float,
) -> list[list[int]]:
    """`count` captions for each image, image by image, each with its END if it ended.

    `tokens` (B,) is the first input. No caption is empty, or has a token of NEVER_WRITTEN.
    A `temperature` of 0 is greedy decoding.
    """
    written = tokens.new_full((len(tokens), count, max_words), PAD)
    images = torch.arange(len(tokens), device=tokens.device)  # those with a caption still running
    ended = torch.zeros(len(tokens), count, dtype=torch.bool, device=tokens.device)
    for t in range(max_words):
        log_probs, state, _ = decoder.step(encoded, state, tokens)
        if t == 0:  # an image's captions share their first step
            log_probs, state = select((log_probs, state), images.repeat_interleave(count))
            log_probs[:, END] = -torch.inf
        log_probs[:, NEVER_WRITTEN] = -torch.inf
        tokens = draw(log_probs.div_(temperature)) if temperature else log_probs.argmax(1)
        words = tokens.view(-1, count)
        written[images, :, t] = words.masked_fill(ended, PAD)
        ended |= words == END
        running = (~ended.all(1)).nonzero()[:, 0]
        if not len(running):
            break
        if len(running) < len(images):
            rows = (running[:, None] * count + torch.arange(count, device=tokens.device)).flatten()
            encoded, images, ended = select((encoded, images, ended), running)
            state, tokens = select((state, tokens), rows)
    return [[token for token in row if token != PAD] for row in written.flatten(0, 1).tolist()]


def start_tokens(context: Context) -> Tensor:
    return torch.full((len(context.pooled),), START, device=context.pooled.device)


@torch.no_grad()
def sample(decoder: Stepper, context: Context, *, temperature: float, max_words: int) -> list[list[int]]:
    """A caption for each image, without END. Dropout is off."""
    with without_dropout(decoder):
        first = *decoder.start(context), start_tokens(context)
        captions = roll_out(decoder, *first, count=1, max_words=max_words, temperature=temperature)
    return [[token for token in ids if token != END] for ids in captions]
