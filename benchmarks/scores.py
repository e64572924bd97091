"""Scores of captions that are held in lists."""

from capmend.metrics import Evaluator
from capmend.text.tokenizer import tokenize


def evaluate(candidates, references):
    """Score `candidates[i]` against `references[i]`."""
    evaluator = Evaluator([list(map(tokenize, captions)) for captions in references])
    return evaluator.evaluate(list(map(tokenize, candidates)))
