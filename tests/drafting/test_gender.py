from types import SimpleNamespace

import numpy as np
import pytest

from capmend.pipeline.gender import without_guesses
from capmend.results import Rules
from capmend.text.vocabulary import Vocabulary

VOCABULARY = Vocabulary(["man", "woman"])


@pytest.mark.parametrize(
    ("man", "woman", "text", "expected"),
    [
        (3.0, 1.0, "A man ties his shoe.", "A man ties his shoe."),
        (3.0, 2.8, "A man ties his shoe.", "A person ties their shoe."),
        (1.0, 3.0, "A man ties his shoe.", "A person ties their shoe."),
        (1.0, 3.0, "Two policewomen wave.", "Two policewomen wave."),
        (3.0, 1.0, "A man and a woman dance.", "Two people dance."),
    ],
)
def test_a_gendered_word_needs_firm_evidence(man, woman, text, expected):
    scores = np.zeros((1, len(VOCABULARY)))
    scores[0, VOCABULARY.encode(["man", "woman"])] = man, woman
    model = SimpleNamespace(recaller=SimpleNamespace(lexicon=SimpleNamespace(scores=lambda _: scores)))
    parts = SimpleNamespace(taught=None, base=SimpleNamespace(first=model, vocabulary=VOCABULARY))
    assert without_guesses(parts, SimpleNamespace(pooled=np.ones(1)), text, Rules()) == expected
