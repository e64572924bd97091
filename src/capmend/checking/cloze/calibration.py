"""What an editor measured on its dev split."""

import numpy as np

from capmend.checking.cloze.reading import Reading
from capmend.support.settings import Settings


class Calibration(Settings):
    confidence: float = 0.5  # the default from which an edit is made
    second_look: tuple[float, ...] | None = None  # weights on `judge.second_look`; None without a text side
    fit: tuple[float, ...] = (0.0,) * 7  # weights on `fit_evidence`
    flag_below: float = 0.0
    untouched: float = 1.0  # the share of sound dev sentences that the default leaves alone
    mended: float = 0.0  # the share of wrong words planted in them that it puts right


def fit_evidence(
    readings: list[Reading], image: np.ndarray, usual: np.ndarray, text: np.ndarray | None
) -> np.ndarray:
    """How a whole caption sits with its image. The vectors are as for `judge.second_look`."""
    rows = [
        (support, reading.lift[word], reading.lexicon[word])
        for reading in readings
        for place, word, support in zip(reading.places, reading.ids, reading.support, strict=True)
        if not reading.sentence.fixed[place]
    ]
    words = np.clip(np.array(rows).reshape(-1, 3), -6, 6)
    means = words.sum(0) / (len(words) + 1)
    cosines = (0.0, 0.0) if text is None else (30 * float(image @ text), 30 * float(usual @ text))
    return np.array([*means, words[:, 0].min(initial=0), *cosines, 1])
