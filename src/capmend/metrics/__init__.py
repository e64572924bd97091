"""BLEU, ROUGE-L and CIDEr-D as coco-caption computes them, and tests of significance. No torch."""

from capmend.metrics.cider import CiderD, Frequencies, consensus
from capmend.metrics.evaluation import Evaluation, Evaluator

__all__ = ["CiderD", "Evaluation", "Evaluator", "Frequencies", "consensus"]
