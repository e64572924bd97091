"""Tiny decoders and batches, in double precision."""

import torch

from capmend.models.build import BACKBONES, DecoderSettings, build_decoder
from capmend.models.context import Context
from capmend.models.rows import select

VOCAB, FEATURES = 10, 6
RECALL = {"guide": True, "slot": True, "evidence": 2}
REFERENCES = [[[4, 5, 6], [7]], [[8, 9, 3, 4]], [[5, 5], [6, 7, 8, 9, 4], [4]]]
EVERY_DECODER = {
    **{kind: {"kind": kind} for kind in BACKBONES},
    **{f"{kind}+recall": {"kind": kind, **RECALL} for kind in BACKBONES},
    "editnet+recall+pointer": {"kind": "editnet", **RECALL, "pointer": True},
    "dcnet+pointer": {"kind": "dcnet", "pointer": True},
}


def toy_decoder(vocab=VOCAB, seed=0, scale=3.0, **settings):
    """`scale` sharpens the first weights, so that the output really depends on the image and the words."""
    torch.manual_seed(seed)
    sizes = {"hidden": 8, "embedding": 7, "attention": 5, "heads": 2, "layers": 2, "dropout": 0.0}
    decoder = build_decoder(DecoderSettings(**sizes | settings), vocab, FEATURES).double()
    with torch.no_grad():
        for name, parameter in decoder.named_parameters():
            if name != "embedding.weight" and "norm" not in name:
                parameter *= scale
    return decoder


def toy_context(vocab=VOCAB, seed=0):
    """Three images. The second has no recalled words and an empty draft."""
    generator = torch.Generator().manual_seed(seed)
    recalled = torch.tensor([[4, 5, 0], [0, 0, 0], [5, 7, 8]])
    return Context(
        pooled=torch.randn(3, FEATURES, generator=generator).double(),
        regions=torch.randn(3, 4, FEATURES, generator=generator).double(),
        region_mask=torch.arange(4) < torch.tensor([[4], [2], [3]]),
        recalled=recalled * (recalled < vocab),
        evidence=torch.rand(3, 3, 2, generator=generator).double(),
        draft=torch.tensor([[4, 5, 0, 0], [0, 0, 0, 0], [6, 3, 8, 4]]).clamp_max(vocab - 1),
        word_scores=torch.randn(3, vocab, generator=generator).double(),
    )


def images_of(context, *images):
    return Context(**select(vars(context), torch.tensor(images, dtype=torch.long)))


def gradients(loss, model):
    parameters = dict(model.named_parameters())
    grads = torch.autograd.grad(loss, list(parameters.values()), materialize_grads=True)
    return dict(zip(parameters, grads, strict=True))
