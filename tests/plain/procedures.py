"""Cross-entropy and beam search for the models of `decoders.py`, written as plainly."""

from types import SimpleNamespace

import torch

from tests.plain.decoders import END, PAD, START, UNK


def copies(context, images):
    """A row of the context for each of `images`."""
    return SimpleNamespace(**{k: v if v is None else v[list(images)] for k, v in vars(context).items()})


def pad(captions):
    width = max(map(len, captions))
    return torch.tensor([[*ids, *[PAD] * (width - len(ids))] for ids in captions])


def cross_entropy(model, context, references, smoothing=0.0, mse=False):
    """The loss summed over tokens and stages, and the number of tokens."""
    state = model.start(copies(context, [i for i, group in enumerate(references) for _ in group]))
    text = pad([[START, *ids, END] for group in references for ids in group])
    real = text[:, 1:] != PAD
    total, last = 0, 0
    for t in range(text.shape[1] - 1):
        if smoothing:
            unmixed, _ = model.step(state, text[:, t], slot=False)
            total = total - smoothing * sum(p.log().mean(1)[real[:, t]].sum() for p in unmixed)
        stages, state = model.step(state, text[:, t])
        for p in stages:
            total = total - (1 - smoothing) * p.gather(1, text[:, t + 1, None])[real[:, t]].log().sum()
        if mse:
            last = last + state["h2"] * (text[:, t + 1, None] == END)
    if mse:
        error = (model.A("mse", last) - model.encode(text)[2]).square().mean(1)  # Edit Eqs. 11-12
        total = total + (error * real.sum(1)).sum()
    return total, int(real.sum())


@torch.no_grad()
def beam_search(model, context, image, beam, max_words):
    """One image's best caption and its log-probability: the best finished one if there is any."""
    state = model.start(copies(context, [image]))
    live, finished = [([], 0.0)], []
    for t in range(max_words + 1):
        stages, state = model.step(state, torch.tensor([([START, *words])[-1] for words, _ in live]))
        log_p = stages[-1].log()
        log_p[:, [PAD, START, UNK] if t else [PAD, START, UNK, END]] = -torch.inf
        totals = torch.tensor([total for _, total in live], dtype=log_p.dtype)[:, None] + log_p
        values, places = totals.flatten().topk(2 * beam)
        moves = [
            (*divmod(place, log_p.shape[1]), value)
            for place, value in zip(places.tolist(), values.tolist(), strict=True)
        ]
        finished += [(live[row][0], total) for row, word, total in moves[:beam] if word == END]
        moves = [move for move in moves if move[1] != END][:beam]
        if t == max_words or any(total >= moves[0][2] for _, total in finished):
            break
        live = [([*live[row][0], word], total) for row, word, total in moves]
        state = {name: value[[row for row, _, _ in moves]] for name, value in state.items()}
    return max(finished or live, key=lambda pair: pair[1])
