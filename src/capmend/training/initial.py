"""A better start for a decoder than noise, which matters when it gets few epochs."""

import numpy as np
import torch

from capmend.models.decoder import Decoder
from capmend.recall.lexicon import Lexicon
from capmend.text.vocabulary import END
from capmend.training.split import TrainingSplit

PRIOR_COUNT = 0.5  # Jeffreys's prior, for words that no reference uses


@torch.no_grad()
def initialise(decoder: Decoder, split: TrainingSplit) -> None:
    """Words start as common as they are, and close to the words that the encoder finds alike."""
    words = [word for captions in split.references for ids in captions for word in (*ids, END)]
    counts = np.bincount(words, minlength=len(split.vocabulary)) + PRIOR_COUNT
    for head in (*decoder.coarse, decoder.head):
        head.output.bias.copy_(torch.from_numpy(np.log(counts / counts.mean())))
    if lexicon := split.recaller.lexicon:
        table = decoder.embedding.weight
        if len(lexicon.ids) > table.shape[1]:
            meanings = _principal(lexicon, table.shape[1])
            table[torch.from_numpy(lexicon.ids).long(), : meanings.shape[1]] = meanings


def _principal(lexicon: Lexicon, size: int) -> torch.Tensor:
    """The text vectors' leading components, rotated at random so that every channel has variance 1."""
    vectors = torch.nn.functional.normalize(torch.from_numpy(lexicon.vectors.codes.astype(np.float32)))
    vectors -= vectors.mean(0)
    leading = vectors @ torch.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -size:]
    mixed = leading @ torch.linalg.qr(torch.randn(leading.shape[1], leading.shape[1])).Q
    return mixed / mixed.std().clamp_min(1e-6)
