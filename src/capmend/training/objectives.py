"""What training minimises: cross-entropy, and the self-critical estimate of minus the reward."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from capmend.decoding.packing import Packed, unroll
from capmend.decoding.sampling import NEVER_WRITTEN, roll_out, start_tokens
from capmend.models.context import Context, padded
from capmend.models.decoder import Branch, Decoder
from capmend.models.editor import Editor
from capmend.models.layers import without_dropout
from capmend.models.rows import Tensors
from capmend.text.vocabulary import END, START

# Scores captions, each with its END if it ended, given the batch row of each one's image.
Reward = Callable[[list[list[int]], list[int]], np.ndarray]


class Loss(NamedTuple):
    """The loss is `total / tokens`. Both add up over the parts of a batch."""

    total: Tensor
    tokens: int


def cross_entropy(
    decoder: Decoder,
    context: Context,
    references: Sequence[Sequence[Sequence[int]]],
    *,
    sampling: float = 0.0,
    smoothing: float = 0.0,
    mse: bool = False,
    guidance: float = 0.0,
) -> Loss:
    """Recall Eq. 21 and Edit Eqs. 10-13, summed over the backbone's stages.

    `references` is image -> captions -> word ids, with no start or end. Label `smoothing` spreads its share
    evenly over P^v, so it does not push the switch shut. With `mse`, a caption's error counts once a token.
    `guidance` weighs a pointer's error in aligning each word with the same word of the draft.
    """
    packed = Packed.ended(references, context.pooled.device)
    run = unroll(decoder, *decoder.start(context), packed, sampling)
    terms = []
    for stage in [*range(len(decoder.coarse)), None]:
        prediction = run.predict(Branch(decoder, stage))
        log_p, mean = prediction.at(packed.targets[:, None])
        if guidance and prediction.copies:
            terms.append(guidance * prediction.copies.misalignment(packed.targets).sum())
        terms.append(-(1 - smoothing) * log_p.sum() - smoothing * mean.sum() if smoothing else -log_p.sum())
    if mse:
        assert isinstance(decoder.backbone, Editor)
        ends = (packed.targets == END).nonzero()[:, 0]
        whole = padded([[START, *ids, END] for captions in references for ids in captions]).to(ends.device)
        caption = packed.caption[ends]
        error = decoder.backbone.squared_error(run["hidden"][ends], whole[caption], decoder.embedding)
        terms.append((error * caption.new_tensor(packed.lengths)[caption]).sum())
    return Loss(torch.stack(terms).sum(), len(packed.targets))


@dataclass(frozen=True)
class _Rollouts:
    """Samples from one branch, image by image."""

    branch: Branch
    captions: list[list[int]]
    owners: list[int]
    rewards: np.ndarray  # (B, samples)


def self_critical(
    decoder: Decoder,
    context: Context,
    reward: Reward,
    *,
    samples: int = 5,
    temperature: float = 1.0,
    baseline: Literal["mean", "greedy"] = "mean",
    recalled_reward: float | None = None,
    max_words: int = 20,
) -> Loss:
    """Recall Eq. 23, or with `recalled_reward` as λ, Eqs. 24-26. Stack-Cap adds its stages' rewards.

    The baseline is the greedy caption's reward, or the mean of the image's other samples.
    Dropout is off, so that the gradient is that of the distribution that was sampled.
    """
    images = len(context.pooled)

    def roll(branch: Branch, count: int = samples, temperature: float = temperature) -> _Rollouts:
        first = encoded, state, start_tokens(context)
        captions = roll_out(branch, *first, count=count, max_words=max_words, temperature=temperature)
        owners = [image for image in range(images) for _ in range(count)]
        rewards = np.asarray(reward(captions, owners), dtype=np.float64).reshape(images, count)
        return _Rollouts(branch, captions, owners, rewards)

    def over_itself(rollouts: _Rollouts) -> np.ndarray:
        if baseline == "greedy":
            return rollouts.rewards - roll(rollouts.branch, 1, temperature=0).rewards
        return rollouts.rewards - (rollouts.rewards.sum(1, keepdims=True) - rollouts.rewards) / (samples - 1)

    def over(rollouts: _Rollouts, other: _Rollouts) -> np.ndarray:
        return rollouts.rewards - (
            other.rewards if baseline == "greedy" else other.rewards.mean(1, keepdims=True)
        )

    with without_dropout(decoder):
        encoded, state = decoder.start(context)
        stages = [roll(Branch(decoder, stage)) for stage in [*range(len(decoder.coarse)), None]]
        final = stages[-1]
        terms = [(rollouts, over_itself(rollouts)) for rollouts in stages[:-1]]
        if recalled_reward is None:
            terms.append((final, over_itself(final)))
        else:
            no_slot = roll(Branch(decoder, slot=False))
            terms.append((final, (1 - recalled_reward) * over(final, no_slot)))  # Eq. 24
            terms.append((no_slot, recalled_reward * over_itself(no_slot)))
        for s in range(1, len(stages)):  # a fine stage is also rewarded for beating the stage before it
            terms[s] = (stages[s], terms[s][1] + over(stages[s], stages[s - 1]))
        losses = [
            _policy_loss(rollouts, advantage, encoded, state, temperature) for rollouts, advantage in terms
        ]
    return Loss(torch.stack(losses).sum(), sum(map(len, final.captions)))


def _policy_loss(
    rollouts: _Rollouts, advantage: np.ndarray, encoded: Tensors, state: Tensors, temperature: float
) -> Tensor:
    """−Σ advantage · log p(caption), where p is the distribution that `roll_out` draws from."""
    decoder = rollouts.branch.decoder
    packed = Packed(rollouts.captions, rollouts.owners, len(advantage), decoder.embedding.weight.device)
    logits = unroll(decoder, encoded, state, packed).predict(rollouts.branch).log_probs() / temperature
    with torch.no_grad():  # a word that cannot be drawn gets no gradient anyway
        logits[:, NEVER_WRITTEN] = logits[: packed.sizes[0], END] = -torch.inf
    surprise = functional.cross_entropy(logits, packed.targets, reduction="none")
    return (surprise.new_tensor(advantage.ravel())[packed.caption] * surprise).sum()
